"""GitHub's published descriptions of its two APIs, which keep the fake honest."""

import json
from functools import cache

import graphql
from jsonschema import Draft4Validator

from tests.fake_github import npm


@cache
def _openapi():
    return json.loads(npm.file_of("@octokit/openapi@24.0.0", "generated/api.github.com.json").read_bytes())


@cache
def graphql_schema():
    described = json.loads(npm.file_of("@octokit/graphql-schema@16.0.0", "schema.json").read_bytes())
    return graphql.build_client_schema(described.get("data", described), assume_valid=True)


def _follow(node):
    while isinstance(node, dict) and isinstance(node.get("$ref"), str):
        path, node = node["$ref"].split("/")[1:], _openapi()
        for name in path:
            node = node[name]
    return node


def _as_json_schema(node):
    """Without references, and with OpenAPI's `nullable` spelled as JSON Schema spells it."""
    node = _follow(node)
    if isinstance(node, list):
        return [_as_json_schema(each) for each in node]
    if not isinstance(node, dict):
        return node
    schema = {name: _as_json_schema(value) for name, value in node.items() if name not in ("example", "examples")}
    return {"anyOf": [{"type": "null"}, schema]} if node.get("nullable") is True else schema


@cache
def _validator(template, verb, status):
    operation = _openapi()["paths"][template][verb.lower()]
    part = _follow(operation["responses"].get(str(status)) if status else operation["requestBody"])
    if part is None:
        return Draft4Validator({"not": {}})
    return Draft4Validator(_as_json_schema(part.get("content", {}).get("application/json", {}).get("schema", {})))


def problems(template, verb, status, body):
    """What is wrong with a reply of this status, or with a request if ``status`` is None."""
    found = _validator(template, verb, status).iter_errors(body)
    return [f"{verb} {template} {status or 'request'}: {each.json_path}: {each.message[-200:]}" for each in found]


def unknown_parameters(template, verb, names):
    """`after` is undocumented, but GitHub's own links carry it."""
    known = {_follow(each)["name"] for each in _openapi()["paths"][template][verb.lower()].get("parameters", ())}
    return [f"{verb} {template} has no parameter {name}" for name in set(names) - known - {"after"}]


def padded(schema_name, values, url):
    """``values`` with a blank for each other field that the named schema requires."""
    return _blanks(schema_name, url) | values


@cache
def _blanks(schema_name, url):
    schema = _openapi()["components"]["schemas"][schema_name]
    blank = {"string": url, "integer": 0, "boolean": False}
    fields = {name: _follow(schema["properties"][name]) for name in schema["required"]}
    return {name: None if field.get("nullable") else blank.get(field.get("type")) for name, field in fields.items()}


def load():
    _openapi()
    graphql_schema()
