"""GitHub's REST API for one private repository, as its documentation describes it."""

import io
import json
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from itertools import count

from tests.stand_in.server import Answer, Service, refusal

REPOSITORY, REPOSITORY_ID = "acme/bench", 500
HEAD = "a1b2c3d4e5f60718293a4b5c6d7e8f9012345678"
USER_TOKEN, ACTIONS_TOKEN, APP_TOKEN, READ_TOKEN = (
    "person-2f9c1e77",
    "actions-81d0b3aa",
    "app-55e1c0de",
    "read-0b7e44f1",
)
LOGINS = {USER_TOKEN: "dev", ACTIONS_TOKEN: "github-actions[bot]", APP_TOKEN: "perf[bot]", READ_TOKEN: "reader"}
_ROOT = f"(?:/api/v3)?/(?:repos/{REPOSITORY}|repositories/{REPOSITORY_ID})"
_ids = count(1000)


@dataclass
class WorkflowRun:
    fields: dict
    artifacts: list = field(default_factory=list)
    jobs: list = field(default_factory=list)

    def upload(self, name, files, **changes):
        """`files` maps names to JSON values or to text; bytes in its place are served as they are."""
        content = files if isinstance(files, bytes) else zipped(files)
        artifact = {"id": next(_ids), "name": name, "size_in_bytes": len(content), "expired": False}
        artifact |= {"created_at": self.fields["created_at"], "digest": f"sha256:{sha256(content).hexdigest()}"}
        self.artifacts.append((artifact | changes, content))
        return self


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as bundle:
        for name, content in files.items():
            bundle.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return buffer.getvalue()


class GitHub(Service):
    def __init__(self):
        super().__init__()
        self.url = self.storage_url = ""
        self.runs, self.pulls, self.comments = {}, {}, []
        self.repository = None  # a Repository, for the tests that need commits or Pages
        self.pages = {"build_type": "legacy", "source": {"branch": "gh-pages", "path": "/"}, "public": True}
        self.site = {}  # what Pages serves, by path
        self.pages_delay = 0  # how many requests still get the old site after a build
        self._built, self._job_tokens = None, {}
        guarded = {
            r"GET /actions/runs/(\d+)": ("actions", lambda _, number: Answer(200, self.runs[int(number)].fields)),
            r"GET /actions/runs/(\d+)/artifacts": ("actions", self._artifacts),
            r"GET /actions/runs/(\d+)/jobs": ("actions", self._jobs),
            r"GET /actions/artifacts/(\d+)/zip": ("actions", self._redirect),
            r"GET /pulls": ("pull-requests", self._pulls_from),
            r"GET /pulls/(\d+)": ("pull-requests", lambda _, number: Answer(200, self.pulls[int(number)])),
            r"GET /pulls/(\d+)/commits": ("pull-requests", self._commits_of_pull),
            r"GET /commits/(\w+)/pulls": ("pull-requests", self._pulls_of_commit),
            r"(?:GET|POST) /issues/(\d+)/comments": ("pull-requests", self._thread),
            r"(?:PATCH|DELETE) /issues/comments/(\d+)": ("pull-requests", self._comment),
            r"GET /git/commits/(\w+)": ("contents", lambda _, sha: Answer(200, self.repository.described(sha))),
            r"GET /compare/(\w+)\.\.\.(\w+)": (
                "contents",
                lambda _, *ends: Answer(200, self.repository.compare(*ends)),
            ),
            r"GET /contents/(.+)": ("contents", self._content),
            r"GET /pages": ("pages", self._pages),
            r"POST /pages/builds": ("pages", self._build),
        }
        for pattern, (scope, handler) in guarded.items():
            self.routes[pattern.replace(" ", f" {_ROOT}")] = self._guarded(scope, handler)
        self.routes |= {
            r"GET (?:/api/v3)?/user": self._user,
            r"POST (?:/api)?/graphql": lambda one: Answer(200, {"data": {"viewer": {"login": self._login(one)}}}),
            r"GET /storage/(\d+)": self._stored,
            r"GET /site/(.*)": self._served,
        }

    @property
    def site_url(self):
        return f"{self.storage_url}/site/"

    def job_token(self, permissions):
        """Issues a workflow job's token, which may do only what the job's `permissions` say."""
        token = f"job-{next(_ids)}-7c1d09e2"
        self._job_tokens[token] = permissions
        return token

    def add_run(self, number, **changes):
        self.runs[number] = WorkflowRun(
            {
                "id": number,
                "display_title": "Tune the decode batch",
                "event": "pull_request",
                "status": "completed",
                "conclusion": "success",
                "head_sha": HEAD,
                "head_branch": "tune",
                "html_url": f"https://github.example/{REPOSITORY}/actions/runs/{number}",
                "created_at": f"{datetime.now(UTC):%Y-%m-%d}T00:00:00Z",
                "repository": {"id": REPOSITORY_ID, "full_name": REPOSITORY},
                "head_repository": {"full_name": REPOSITORY},
                "pull_requests": [],
            }
            | changes
        )
        return self.runs[number]

    def add_pull(self, number, head=HEAD, branch="tune", repository=REPOSITORY, **changes):
        pull = {"number": number, "state": "open", "merged_at": None, "merge_commit_sha": "f" * 40}
        pull["head"] = {"sha": head, "ref": branch, "repo": {"full_name": repository}}
        self.pulls[number] = pull | {"base": {"repo": {"id": REPOSITORY_ID}}} | changes
        return self.pulls[number]

    def add_comment(self, number, login, body):
        comment = {"id": next(_ids), "issue": number, "user": {"login": login}, "body": body}
        comment["html_url"] = f"https://github.example/{REPOSITORY}/pull/{number}#issuecomment-{comment['id']}"
        self.comments.append(comment)
        return comment

    def _login(self, request):
        return LOGINS[ACTIONS_TOKEN if request.token in self._job_tokens else request.token]

    def _guarded(self, scope, handler):
        def answer(request, *groups):
            if request.token in self._job_tokens:
                granted = self._job_tokens[request.token].get(scope)
            elif request.token and request.token not in LOGINS:
                return refusal(401, "Bad credentials")
            else:
                granted = "read" if request.token in (None, READ_TOKEN) else "write"
            if not granted or (granted == "read" and request.method != "GET"):
                return refusal(403, "Resource not accessible by integration")
            if request.body and len(request.body["body"]) > 65_536:
                return refusal(422, "Body is too long (maximum is 65536 characters)")
            return handler(request, *groups)

        return answer

    def _jobs(self, request, number):
        return _page(request, self.runs[int(number)].jobs, "jobs")

    def _artifacts(self, request, number):
        return _page(request, [artifact for artifact, _ in reversed(self.runs[int(number)].artifacts)], "artifacts")

    def _artifact(self, number):
        return {one[0]["id"]: one for run in self.runs.values() for one in run.artifacts}[int(number)]

    def _redirect(self, request, number):
        if not request.token:
            return refusal(401, "Requires authentication")
        if self._artifact(number)[0]["expired"]:
            return refusal(410, "Artifact has expired")
        return Answer(302, headers={"Location": f"{self.storage_url}/storage/{number}?sig=signed-secret"})

    def _stored(self, request, number):
        return Answer(403) if request.token else Answer(200, self._artifact(number)[1])

    def _pulls_from(self, request):
        def label(head):
            return f"{head['repo']['full_name'].partition('/')[0]}:{head['ref']}"

        return _page(request, [pull for pull in self.pulls.values() if label(pull["head"]) == request.query["head"]])

    def _commits_of_pull(self, request, number):
        head = self.pulls[int(number)]["head"]["sha"]
        commits = self.repository.git("rev-list", "--reverse", f"main..{head}").split() if self.repository else [head]
        return _page(request, [{"sha": sha} for sha in commits])

    def _pulls_of_commit(self, request, sha):
        pulls = [pull for pull in self.pulls.values() if sha in (pull["head"]["sha"], pull["merge_commit_sha"])]
        return _page(request, pulls)

    def _thread(self, request, number):
        number = self.pulls[int(number)]["number"]
        if request.method == "GET":
            return _page(request, [comment for comment in self.comments if comment["issue"] == number])
        return Answer(201, self.add_comment(number, self._login(request), request.body["body"]))

    def _comment(self, request, number):
        # As on GitHub, write access is enough to change anyone's comment.
        comment = {comment["id"]: comment for comment in self.comments}[int(number)]
        if request.method == "DELETE":
            self.comments.remove(comment)
            return Answer(204)
        comment["body"] = request.body["body"]
        return Answer(200, comment)

    def _user(self, request):
        login = self._login(request)
        is_app = login.endswith("[bot]")
        return refusal(403, "Resource not accessible by integration") if is_app else Answer(200, {"login": login})

    def _content(self, request, name):
        return Answer(200, self.repository.content(name, request.query["ref"]))

    def _pages(self, _):
        return Answer(200, self.pages | {"html_url": self.site_url}) if self.pages else refusal(404, "Not Found")

    def _build(self, _):
        """Builds the branch. A push alone does not, when it is made with a workflow's token."""
        self._built = self.repository.files(self.pages["source"]["branch"])
        return Answer(201, {"status": "queued"})

    def _served(self, _, path):
        if self._built is not None and self.pages_delay:
            self.pages_delay -= 1
        elif self._built is not None:
            self.site, self._built = self._built, None
        return Answer(200, self.site[path])


def _page(request, items, key=None):
    size, number = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
    shown = items[(number - 1) * size : number * size]
    links = {"Link": f'<{request.path}?page={number + 1}>; rel="next"'} if number * size < len(items) else {}
    return Answer(200, {"total_count": len(items), key: shown} if key else shown, links)
