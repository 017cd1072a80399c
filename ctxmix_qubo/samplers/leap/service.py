"""Leap's API, one request at a time: the requests of Ocean's samplers, without their threads.

Nothing here sends a submission a second time, or lets a library do so.
"""

import base64
import hashlib
import json
import time
import zlib
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from ctxmix_qubo.samplers.leap.failures import explain, may_pass, status_code
from ctxmix_qubo.support.errors import SamplerError
from ctxmix_qubo.support.files import Json

_PROBLEMS_TYPE = "application/vnd.dwave.sapi.problems+json"
_LONG_POLL = 10
_LONGEST_PAUSE = 2.0
_PART_BYTES = 5 << 20
_UPLOAD_ATTEMPTS = 3
# Only a connection that was never made is tried again. urllib3 counts a TLS error in a reply, or
# a reply that a proxy drops, as "other", and would repeat even a POST for those.
_RETRY = {"total": 2, "read": 0, "status": 0, "other": 0, "respect_retry_after_header": False}

State = Literal["sending", "submitted", "done", "failed"]


class Status(NamedTuple):
    """What is known of a job. It stays "sending" while nobody knows whether it arrived."""

    state: State
    id: str | None = None
    answer: Json | None = None
    remark: str | None = None  # why it failed or is still open, or what befell its reply


class Service:
    def __init__(self, config: Any) -> None:
        from dwave.cloud.api import Problems

        self._config = config
        self._problems = Problems.from_config(config, retry=_RETRY)

    def close(self) -> None:
        self._problems.close()

    def _explain(self, error: Exception | str) -> str:
        return explain(error, self._config.token)

    def submit(self, request: Json, label: str) -> Status:
        """Send a job once. If no reply comes, look for it by its label."""
        try:
            reply = self._post(request | {"label": label})
        except Exception as error:  # Ocean's errors share no base class
            cause, code = self._explain(error), status_code(error)
        else:
            if "id" not in reply:
                refusal = self._explain(f"Leap refused the job: {reply.get('error_msg')}")
                return Status("failed", remark=refusal)
            answer = reply.get("answer")
            return Status("done" if answer else "submitted", reply["id"], answer)
        found = self.find(label)
        if found:
            lost = f"The reply to job {found[0]} was lost; it was found by its label."
            return Status("submitted", found[0], remark=lost)
        # After any other server error, such as a gateway's time-out, the job may yet turn up.
        if code and (code < 500 or (code == 503 and found is not None)):
            return Status(
                "failed", remark=f"{cause}; the job was not accepted, and was not sent again"
            )
        unknown = f"{cause}; whether the job arrived is not known, so it was not sent again"
        return Status("sending", remark=unknown)

    def _post(self, job: Json) -> Json:
        session = self._problems.session
        session.set_accept(_PROBLEMS_TYPE, ask_version="3.0.0", accept_version="~=3.0")
        headers = {"Content-Type": "application/json", "Content-Encoding": "deflate"}
        body = zlib.compress(json.dumps([job]).encode())
        # Following a redirect would post the job again.
        reply = session.post("", data=body, headers=headers, allow_redirects=False)
        if reply.is_redirect:
            raise ConnectionError(f"the submission was redirected ({reply.status_code})")
        return dict(reply.json()[0])

    def find(self, label: str) -> list[str] | None:
        """The ids of the jobs with this label; None if Leap cannot be asked."""
        try:
            listed = self._problems.list_problems(label=label)
        except Exception:
            return None
        return [status.id for status in listed if status.label == label]

    def wait(self, job: str, deadline: float) -> Status:
        """Poll until the job ends, Leap refuses to say, or the deadline passes."""
        for left in _attempts(deadline):
            try:
                status = self._poll(job, int(min(left, _LONG_POLL)))
            except Exception as error:
                remark = f"job {job}: {self._explain(error)}"
                if status_code(error) == 410:
                    return Status("failed", job, remark=f"{remark}; it is gone for good")
                status = Status("submitted", job, remark=remark)
                if not may_pass(error):
                    return status
            if status.state != "submitted":
                return status
        return status._replace(
            remark=f"gave up waiting ({status.remark}), and did not cancel it; a job also stays "
            "pending when the quota is spent"
        )

    def _poll(self, job: str, seconds: int) -> Status:
        listed = self._problems.get_problem_statuses([job], timeout=seconds or None)
        status = next((each for each in listed if each.id == job), None)
        if status is None:
            return Status("submitted", job, remark=f"job {job}: Leap does not list it")
        state = status.status.value
        if state == "COMPLETED":
            # The id may come from a record, and unquoted it could name another host.
            problem = self._problems.get_problem(quote(job, safe=""))
            return Status("done", job, problem.answer.model_dump(mode="json"))
        if state in ("FAILED", "CANCELLED"):
            reason = getattr(status, "error_message", None) or "no reason was given"
            return Status("failed", job, remark=self._explain(f"job {job} {state}: {reason}"))
        return Status("submitted", job, remark=f"job {job} is {state}")

    def upload(self, model: bytes, seconds: float) -> str:
        """Store a model for a hybrid job, which costs nothing, and give its id.

        Ocean's own upload cannot be stopped: its client, and the interpreter, wait for it.
        """
        deadline = time.monotonic() + seconds
        for _ in zip(range(_UPLOAD_ATTEMPTS), _attempts(deadline), strict=False):
            try:
                return self._send_parts(model, deadline)
            except Exception as error:
                reason = f"failed: {self._explain(error)}"
                if time.monotonic() >= deadline:
                    reason = f"stalled, and did not finish within the timeout of {seconds:g} s"
                elif not may_pass(error):
                    break
        raise SamplerError(f"the upload {reason}; its job was not sent")

    def _send_parts(self, model: bytes, deadline: float) -> str:
        from dwave.cloud.api import SolverAPIClient

        def send(method: str, path: str, **content: Any) -> Any:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            # A client keeps one time-out for all its requests.
            with SolverAPIClient.from_config(self._config, retry={"total": 0}, timeout=left) as api:
                return api.session.request(method, f"bqm/multipart{path}", **content)

        name, digests = send("POST", "", json={"size": len(model)}).json()["id"], b""
        for number, start in enumerate(range(0, len(model), _PART_BYTES), 1):
            part = model[start : start + _PART_BYTES]
            digest = hashlib.md5(part, usedforsecurity=False).digest()
            headers = {"Content-MD5": base64.b64encode(digest).decode()}
            headers["Content-Type"] = "application/octet-stream"
            send("PUT", f"/{name}/part/{number}", data=part, headers=headers)
            digests += digest
        checksum = hashlib.md5(digests, usedforsecurity=False).hexdigest()
        send("POST", f"/{name}/combine", json={"checksum": checksum})
        return name


def _attempts(deadline: float) -> Iterator[float]:
    """The seconds left, at least once, and after ever longer pauses until there are none."""
    pause = 0.05
    yield max(deadline - time.monotonic(), 0)
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        yield max(left - pause, 0)
        pause = min(2 * pause, _LONGEST_PAUSE)
