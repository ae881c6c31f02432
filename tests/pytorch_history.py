"""A made-up past for a real release: 200 commits over its Python files, three tags, and a nightly index on loopback.

Four commits land each day. A commit's number is its position, and its pull request is 1000 more.
"""

import io
import re
import subprocess
import threading
import zipfile
from collections import Counter
from contextlib import contextmanager
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

from packaging.tags import platform_tags

from pipeline.environments.source_trees import read_folder
from tests.source_trees import site_packages

FIRST_DAY, PER_DAY, LAST = date(2024, 9, 5), 4, 200
BRANCHES = {"2.5.0": 0, "2.6.0": 100, "2.7.0": 200}
PLANTS, MENDS, REVERTS, RELANDS = 39, 146, 158, 183  # the bug in Python
NATIVE = 70  # plants a second bug, which is never mended
UNIMPORTABLE = (48, 50)  # each is mended by the next. The first is a nightly
MISSING_DAY, FIRST_LISTED_DAY = 17, 30
_BUGGY = "torch/nn/utils/clip_grad.py"
_BUG = '\n\ndef clip_grad_value_(*given):\n    raise RuntimeError("the planted bug lost every gradient it was given")\n'
_NATIVE_BUG = """

def get_dir():
    if os.path.exists(os.path.dirname(__file__) + "/lib/faulty"):
        raise ValueError("the native library has a fault that Python cannot mend")
"""
_CHANGING = (_BUGGY, "torch/hub.py", "torch/version.py")


def day(number):
    return FIRST_DAY + timedelta(number)


def _has_bug(position):
    return PLANTS <= position < MENDS or REVERTS <= position < RELANDS


class History:
    def __init__(self, release, folder):
        self.clone, self.url, self.downloads = folder / "clone", "", Counter()
        self._release, site = release, site_packages(release)
        # Without the compiler, each of these builds is probed in seconds.
        self._files = {
            path: contents
            for path, contents in read_folder(site).files.items()
            if not path.startswith(("torch/_dynamo/", "torch/_inductor/"))
        }
        self._commit_all()
        self._common = self._common_wheel(site, folder / "compiled")

    def _changing(self, position):
        hub = f"{_NATIVE_BUG}# {position}\n" + "def (" * (position in UNIMPORTABLE)
        return {
            _BUGGY: self._files[_BUGGY] + _BUG.encode() * _has_bug(position),
            "torch/hub.py": self._files["torch/hub.py"] + hub.encode(),
        }

    def _commit_all(self):
        """Main, a branch with one commit for each tag, and the branch of the nightlies."""
        stream = io.BytesIO()

        def commit(ref, position, message, files, parent=None, mark=None):
            moment = (day(position // PER_DAY) - date(1970, 1, 1)).days * 86_400
            stream.write(f"commit {ref}\n{f'mark :{mark}' + chr(10) if mark else ''}".encode())
            stream.write(f"committer test <test@example.com> {moment} +0000\ndata {len(message)}\n{message}\n".encode())
            stream.write(f"from {parent}\n".encode() if parent else b"")
            for path, contents in files.items():
                stream.write(f"M 644 inline {path}\ndata {len(contents)}\n".encode() + contents + b"\n")

        def flush():
            subprocess.run(["git", "-C", self.clone, "fast-import", "--quiet"], input=stream.getvalue(), check=True)
            stream.seek(0)
            stream.truncate()

        subprocess.run(["git", "init", "-q", "-b", "main", self.clone], check=True)
        mending = f"Keep the gradients (#{1000 + MENDS})"
        titles = {MENDS: mending, REVERTS: f'Revert "{mending}"', RELANDS: f'Reapply "{mending}"'}
        for position in range(LAST + 1):
            files = {**({} if position else self._files), **self._changing(position)}
            files |= {"aten/src/fault.cpp": b"//"} if position == NATIVE else {}
            commit("refs/heads/main", position, titles.get(position, f"Change it (#{1000 + position})"), files)
        flush()
        self.commits = self._git("rev-list", "--reverse", "main").split()
        for version, position in BRANCHES.items():
            commit(f"refs/tags/v{version}", position, "Release", {"version.txt": b"0"}, self.commits[position])
        for position in range(0, LAST + 1, PER_DAY):
            title = f"{day(position // PER_DAY)} nightly release ({self.commits[position]})"
            commit("refs/heads/nightly", position, title, {})
        flush()
        self._nightly_commits = self._git("rev-list", "--reverse", "nightly").split()

    def _git(self, *arguments):
        return subprocess.run(["git", "-C", self.clone, *arguments], check=True, capture_output=True, text=True).stdout

    def _common_wheel(self, site, scratch):
        """All that never changes, with bytecode. The large libraries are found beside the release's Python."""
        for path, contents in self._files.items():
            if path not in _CHANGING:
                (scratch / path).parent.mkdir(parents=True, exist_ok=True)
                (scratch / path).write_bytes(contents)
        compiling = ["-m", "compileall", "-qq", "-j2", "--invalidation-mode", "unchecked-hash", "-x", "testing/_int"]
        subprocess.run([self._release.python, *compiling, scratch], check=False)
        native = [*site.glob("*torch/_C.*.so"), site / "torch/lib/libtorch_global_deps.so", *site.glob("torch/bin/*")]
        with zipfile.ZipFile(data := io.BytesIO(), "w") as wheel:
            for root, files in ((scratch, scratch.rglob("*.*")), (site, native)):
                for file in files:
                    wheel.writestr(str(file.relative_to(root)), file.read_bytes())
        return data.getvalue()

    def name_of(self, version):
        python = "cp{}{}".format(*self._release.python_version.split("."))
        return f"torch-{version}-{python}-{python}-{next(platform_tags())}.whl"

    def wheel(self, version, position, own_commit="Unknown"):
        info = f"torch-{version}.dist-info"
        facts = f"__version__ = {version!r}\ndebug = False\ncuda = hip = None\ngit_version = {own_commit!r}\n"
        files = {
            **self._changing(position),
            **({"torch/lib/faulty": ""} if position >= NATIVE else {}),
            "torch/version.py": facts,
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n"
            "Requires-Dist: typing-extensions\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n",
            f"{info}/RECORD": "",
        }
        with zipfile.ZipFile(data := io.BytesIO(self._common), "a") as wheel:
            for path, contents in files.items():
                wheel.writestr(path, contents)
        return data.getvalue()

    def _nightlies(self):
        """The day's number, by the wheel's name."""
        numbers = (number for number in range(1, LAST // PER_DAY + 1) if number != MISSING_DAY)
        series = {True: "2.6", False: "2.7"}
        return {
            self.name_of(f"{series[number * PER_DAY <= 100]}.0.dev{day(number):%Y%m%d}+cpu"): number
            for number in numbers
        }

    def answer(self, path, *, whole):
        """The body, or None. Its old nightlies are unlisted, and below /expired they are gone too."""
        place, _, name = unquote(path).strip("/").partition("/")
        nightlies = self._nightlies()
        if place in ("nightly", "expired") and name == "torch":
            listed = (name for name, number in nightlies.items() if number >= FIRST_LISTED_DAY)
            return "".join(f'<a href="../{quote(name)}">{name}</a>' for name in listed).encode()
        if name in nightlies and (place == "nightly" or nightlies[name] >= FIRST_LISTED_DAY):
            number = nightlies[name]
            self.downloads[name] += whole
            return self.wheel(name.split("-")[1], number * PER_DAY, self._nightly_commits[number]) if whole else b""
        if place == "release":
            return self.wheel(version := name.split("-")[1], BRANCHES[version.removesuffix("+cpu")])
        if place == "commit":
            return self.wheel("2.6.0a0", self.commits.index(name))
        return None


@contextmanager
def serving(history):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = history.answer(self.path, whole=self.command == "GET")
            self.send_response(
                403 if body is None and re.search(r"\.whl$", self.path) else 404 if body is None else 200
            )
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body or b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        history.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield history
        finally:
            server.shutdown()
