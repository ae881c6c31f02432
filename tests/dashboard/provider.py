# /// script
# dependencies = ["oidc-provider-mock==0.3.4", "authlib>=1.6,<1.7"]
# ///
"""An OpenID Connect server on loopback, with the accounts given as JSON. It prints its port.

uv gives it an environment of its own, since its last release for Python 3.11 needs an older Authlib than ours.
"""

import json
import os
import sys

import oidc_provider_mock
from jinja2 import ChoiceLoader, DictLoader
from werkzeug.serving import make_server

os.environ["AUTHLIB_INSECURE_TRANSPORT"] = "1"  # loopback has no TLS
users = [oidc_provider_mock.User(sub=name, claims=claims) for name, claims in json.loads(sys.argv[1]).items()]
provider = oidc_provider_mock.app(user_claims=users)
bare = DictLoader({"_base.html": "{% block content %}{% endblock %}"})  # its own loads a style sheet from a CDN
provider.jinja_loader = ChoiceLoader([bare, provider.jinja_loader])
server = make_server("127.0.0.1", 0, provider, threaded=True)
print(server.server_port, flush=True)
server.serve_forever()
