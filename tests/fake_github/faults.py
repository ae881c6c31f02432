"""Ways for a request to go wrong, for `FakeGitHub.interfere`."""

import time

from tests.fake_github.rest import Reply, error


def bad_gateway(serve):
    return Reply(502, b"<html><h1>502 Bad Gateway</h1></html>")


def bad_gateway_after_success(serve):
    return serve() and bad_gateway(serve)


def hang_up_after_success(serve):
    serve()


def slow_answer(seconds):
    """The request takes effect at once, but its answer comes too late."""

    def act(serve):
        reply = serve()
        time.sleep(seconds)
        return reply

    return act


def late_effect(seconds):
    """The request takes effect only after the client has given up on it."""

    def act(serve):
        time.sleep(seconds)
        return serve()

    return act


def secondary_limit(serve):
    return error(403, "You have exceeded a secondary rate limit.", **{"Retry-After": "0"})


def bare_429(serve):
    return error(429, "Too Many Requests")


def forbidden(serve):
    return error(403, "Resource not accessible by personal access token")


def forbidden_node(serve):
    """GraphQL's way of refusing all that a query asks for."""
    refusal = {"type": "FORBIDDEN", "path": ["node"], "message": "Resource not accessible by integration"}
    return Reply(200, {"data": {"node": None}, "errors": [refusal]})


def bad_credentials(serve):
    return error(401, "Bad credentials")


def quota_spent(github, seconds, graphql=False):
    """GraphQL reports it with the status 200."""
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Limit": "5000"}

    def act(serve):
        headers["X-RateLimit-Reset"] = str(int(github.now.timestamp()) + seconds)
        if graphql:
            return Reply(200, {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}, headers)
        return error(403, "API rate limit exceeded", **headers)

    return act
