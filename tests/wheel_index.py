"""A package index on loopback, whose wheels are made on the spot."""

import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class WheelIndex:
    def __init__(self):
        self.url, self.asked, self.is_down = "", [], False
        self._listings, self._files = {}, {}

    def publish(self, name, version, day="2020-01-01", code="", requires=()):
        module = name.replace("-", "_")
        info = f"{module}-{version}.dist-info"
        metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
        files = {
            f"{module}/__init__.py": f"__version__ = {version!r}\n{code}",
            f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {need}" for need in requires)]) + "\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        with zipfile.ZipFile(data := io.BytesIO(), "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)
        self._add(name, f"{module}-{version}-py3-none-any.whl", day, data.getvalue())

    def publish_source(self, name, version, setup):
        with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
            member = tarfile.TarInfo(f"{name}-{version}/setup.py")
            member.size = len(setup)
            archive.addfile(member, io.BytesIO(setup.encode()))
        self._add(name, f"{name}-{version}.tar.gz", "2020-01-01", data.getvalue())

    def _add(self, name, file, day, data):
        self._files[f"/files/{file}"] = data
        entry = {"filename": file, "url": f"/files/{file}", "hashes": {}, "upload-time": f"{day}T00:00:00Z"}
        self._listings.setdefault(f"/simple/{name}/", []).append(entry)

    def answer(self, path):
        """The status, the content type and the body."""
        self.asked.append(path)
        if self.is_down:
            return 503, "text/plain", b""
        if path in self._listings:
            listing = {"meta": {"api-version": "1.1"}, "name": path.split("/")[2], "files": self._listings[path]}
            return 200, "application/vnd.pypi.simple.v1+json", json.dumps(listing).encode()
        return (200, "application/zip", self._files[path]) if path in self._files else (404, "text/plain", b"")


@contextmanager
def serving(monkeypatch, cache):
    """An empty index, which uv then takes for PyPI."""
    index = WheelIndex()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, kind, body = index.answer(self.path)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        index.url = f"http://127.0.0.1:{server.server_port}/simple"
        variables = {"UV_DEFAULT_INDEX": index.url, "UV_CACHE_DIR": cache, "UV_HTTP_RETRIES": 0, "UV_NO_CONFIG": 1}
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        try:
            yield index
        finally:
            server.shutdown()
