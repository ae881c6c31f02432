"""From findings to proposals, decisions and posts on GitHub."""
