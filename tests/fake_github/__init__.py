"""A stateful GitHub on loopback. Import the fixture `github` from `tests.fake_github.fixtures`."""
