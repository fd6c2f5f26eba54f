"""Stand-ins for GitHub and GitLab, with the paging, limits and errors that they document."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from preview_support import actions_environment, workflow_run

TOKEN = "t0ken-secret"


@dataclass
class Pull:
    head: str
    base: str
    fork: bool = False
    is_open: bool = True
    branch: str = "topic"
    labels: list = field(default_factory=list)


@dataclass
class Fault:
    """The reply to the next `times` requests that match. Status 0 drops the connection."""

    method: str
    path: str
    status: int
    headers: dict = field(default_factory=dict)
    message: str = ""
    takes_effect: bool = False
    times: int = 1


class StandIn:
    def __init__(self):
        self.pulls, self.faults, self.requests, self.comments = {}, [], [], {}
        self.writable = True
        #: How many requests carried credentials of any kind.
        self.authorised = 0
        self.before_request = lambda method, path: None
        self._next_id = 0
        forge = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, body, headers = forge._answer(self.command, self.path, self.headers, data)
                if status:
                    payload = b"" if status == 204 else json.dumps(body).encode()
                    self.send_response(status)
                    for name, value in {**headers, "Content-Length": len(payload)}.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(payload)

            do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add_comment(self, number, author, body):
        self._next_id += 1
        self.comments[self._next_id] = {"number": number, "author": author, "body": body}
        return self._next_id

    @property
    def ours(self):
        return [c["body"] for c in self.comments.values() if c["author"] == self.bot]

    @property
    def writes(self):
        return [method for method, _ in self.requests if method != "GET"]

    def _answer(self, method, address, headers, data):
        url = urlsplit(address)
        self.requests.append((method, url.path))
        self.authorised += "Authorization" in headers
        self.before_request(method, url.path)
        matching = (f for f in self.faults if f.times and f.method == method and f.path in url.path)
        fault = next(matching, None)
        if fault is None or fault.takes_effect:
            if headers.get("Authorization") != f"Bearer {TOKEN}":
                return 401, {"message": "Bad credentials"}, {}
            text = json.loads(data)["body"] if data else ""
            reply = self._route(method, url.path, dict(parse_qsl(url.query)), text)
        if fault is None:
            return reply or (404, {"message": "Not Found"}, {})
        fault.times -= 1
        return fault.status, {"message": fault.message}, fault.headers

    def _page(self, items, path, query):
        size = min(int(query.get("per_page", self.page_size)), 100)
        number = int(query.get("page", 1))
        following = f'<{self.url}{path}?{urlencode({**query, "page": number + 1})}>; rel="next"'
        headers = {"Link": following} if number * size < len(items) else {}
        return 200, items[(number - 1) * size : number * size], headers

    def _on(self, number):
        return [self._comment(i) for i, c in self.comments.items() if c["number"] == number]

    def _write(self, method, key, text):
        """`key` is the pull request's number for a POST, else the comment's id."""
        if not self.writable:
            return self.forbidden
        if len(text) > self.limit:
            return 422, {"message": f"Body is too long (maximum is {self.limit} characters)"}, {}
        if method == "POST":
            return 201, self._comment(self.add_comment(key, self.bot, text)), {}
        if key not in self.comments:
            return None
        if method == "DELETE":
            del self.comments[key]
            return 204, None, {}
        self.comments[key]["body"] = text
        return 200, self._comment(key), {}


class GitHub(StandIn):
    bot, page_size, limit = "github-actions[bot]", 30, 65536
    permission = "pull_requests=write"
    forbidden = (
        403,
        {"message": "Resource not accessible by integration"},
        {"X-Accepted-GitHub-Permissions": "issues=write; pull_requests=write"},
    )

    def environment(self, folder, number, sha=None):
        pull = self.pulls[number]
        event = workflow_run(sha or pull.head, pull.branch, self._source(pull))
        return actions_environment(folder, self.url, self.url, event)

    def _route(self, method, path, query, text):
        if path == "/user":
            return self.forbidden[0], self.forbidden[1], {}
        route = f"{method} {path.removeprefix('/repos/acme/lib')}"
        if route == "GET /pages":
            return 200, {"html_url": "https://docs.invalid/", "source": {"branch": "gh-pages"}}, {}
        if route == "GET /pulls":
            found = [
                self._pull(number)
                for number, pull in self.pulls.items()
                if pull.is_open
                and query.get("head") in (None, f"{self._source(pull).split('/')[0]}:{pull.branch}")
            ]
            return self._page(found, path, query)
        if match := re.fullmatch(r"GET /pulls/(\d+)", route):
            return int(match[1]) in self.pulls and (200, self._pull(int(match[1])), {})
        if match := re.fullmatch(r"GET /compare/main\.\.\.(\w+)", route):
            base = next(pull.base for pull in self.pulls.values() if pull.head == match[1])
            return 200, {"merge_base_commit": {"sha": base}}, {}
        if match := re.fullmatch(r"GET /issues/(\d+)/comments", route):
            return self._page(self._on(int(match[1])), path, query)
        written = r"POST /issues/(\d+)/comments|(?:PATCH|DELETE) /issues/comments/(\d+)"
        if match := re.fullmatch(written, route):
            return self._write(method, int(match[1] or match[2]), text)
        return None

    def _source(self, pull):
        return "guest/lib" if pull.fork else "acme/lib"

    def _pull(self, number):
        pull = self.pulls[number]
        return {
            "number": number,
            "state": "open" if pull.is_open else "closed",
            "head": {
                "sha": pull.head,
                "ref": pull.branch,
                "repo": {"full_name": self._source(pull)},
            },
            "base": {"ref": "main", "repo": {"full_name": "acme/lib"}},
            "labels": [{"name": label} for label in pull.labels],
        }

    def _comment(self, key):
        comment = self.comments[key]
        return {"id": key, "user": {"login": comment["author"]}, "body": comment["body"]}


class GitLab(StandIn):
    bot, page_size, limit = "project_5_bot", 20, 1_000_000
    permission = "the scope `api`"
    forbidden = (403, {"error": "insufficient_scope"}, {})

    def environment(self, folder, number, sha=None):
        pull = self.pulls[number]
        return {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": f"{self.url}/api/v4",
            "CI_PROJECT_ID": "5",
            "CI_PROJECT_URL": f"{self.url}/acme/lib",
            "CI_MERGE_REQUEST_ID": "90210",
            "CI_MERGE_REQUEST_IID": str(number),
            "CI_MERGE_REQUEST_PROJECT_ID": "5",
            "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": "6" if pull.fork else "5",
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": "",
            "CI_COMMIT_SHA": sha or pull.head,
            "DOCVAL_TOKEN": TOKEN,
        }

    def _route(self, method, path, query, text):
        if path == "/api/v4/user":
            return 200, {"username": self.bot}, {}
        route = f"{method} {path.removeprefix('/api/v4/projects/5/merge_requests')}"
        if route == "GET ":
            found = [self._pull(number) for number, pull in self.pulls.items() if pull.is_open]
            return self._page(found, path, query)
        if match := re.fullmatch(r"GET /(\d+)", route):
            return int(match[1]) in self.pulls and (200, self._pull(int(match[1])), {})
        if match := re.fullmatch(r"GET /(\d+)/notes", route):
            notes = self._on(int(match[1]))
            return self._page(notes if query.get("sort") == "asc" else notes[::-1], path, query)
        if match := re.fullmatch(r"POST /(\d+)/notes|(?:PUT|DELETE) /\d+/notes/(\d+)", route):
            return self._write(method, int(match[1] or match[2]), text.strip())
        return None

    def _pull(self, number):
        pull = self.pulls[number]
        return {
            "iid": number,
            "state": "opened" if pull.is_open else "merged",
            "sha": pull.head,
            "source_project_id": 6 if pull.fork else 5,
            "target_project_id": 5,
            "source_branch": pull.branch,
            "target_branch": "main",
            "labels": pull.labels,
            "diff_refs": {"base_sha": pull.base},
        }

    def _comment(self, key):
        comment = self.comments[key]
        return {"id": key, "author": {"username": comment["author"]}, "body": comment["body"]}
