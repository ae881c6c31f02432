"""How torchscrub knows its own comments."""

from store.issues import Comment

MARKER = "<!-- torchscrub"


def is_ours(comment: Comment) -> bool:
    return MARKER in comment.body
