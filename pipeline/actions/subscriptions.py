"""Writing to an issue subscribes the writer to it. This puts the subscription back as it was."""

import time

from pipeline.config.github import PostingConfig
from pipeline.sources.github.client import Client, NoGraphQLError

READ = "query Subscription($id: ID!) { node(id: $id) { ... on Issue { viewerSubscription } } }"
WRITE = """mutation Subscribe($id: ID!, $state: SubscriptionState!) {
  updateSubscription(input: {subscribableId: $id, state: $state}) { subscribable { viewerSubscription } }
}"""
_SUBSCRIBED = "SUBSCRIBED"


class Subscriptions:
    """Each method may raise a `GitHubError`. Once the token proves unable, they do nothing, so that it warns once."""

    def __init__(self, client: Client, config: PostingConfig) -> None:
        self._client, self._config = client, config
        self._possible = True

    def read(self, node: str) -> str | None:
        found: str | None = (self._ask(READ, id=node).get("node") or {}).get("viewerSubscription")
        return found

    def restore(self, node: str, state: str | None, *, expect_change: bool) -> None:
        """With ``expect_change``, first waits for GitHub to subscribe the user, which would undo an earlier call."""
        if state in (None, _SUBSCRIBED):
            return
        for _ in range(self._config.subscription_polls if expect_change and state == "UNSUBSCRIBED" else 0):
            if self.read(node) != state:
                break
            time.sleep(self._config.poll_seconds)
        self._ask(WRITE, id=node, state=state)

    def _ask(self, query: str, **variables: str | None) -> dict[str, dict[str, str] | None]:
        try:
            return self._client.graphql(query, variables) if self._possible else {}
        except NoGraphQLError:
            self._possible = False
            raise
