"""Talking to Leap through Ocean's client: one request at a time, and no job sent twice."""

import json
import logging
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ctxmix_qubo.samplers.leap.record import Job, Record
from ctxmix_qubo.support.errors import CtxmixError, SamplerError
from ctxmix_qubo.support.files import Json

_PROBLEMS_TYPE = "application/vnd.dwave.sapi.problems+json"
_LONG_POLL = 10
_LONGEST_PAUSE = 2.0


def _status_code(error: BaseException) -> int | None:
    code = getattr(error, "error_code", None)
    return code if isinstance(code, int) else None


def _cause(error: Exception) -> str:
    kind, code = type(error).__name__, _status_code(error)
    if "token not defined" in str(error):
        return "there is no Leap token; run `dwave config create`, or set DWAVE_API_TOKEN"
    if "Authentication" in kind or code == 401:
        return "Leap refused the token; check `dwave config inspect` and DWAVE_API_TOKEN"
    if kind == "SolverNotFoundError":
        return (
            "no solver that is online matches; it may be offline, or its graph_id may have "
            "changed. `dwave solvers --list` shows yours; check solver= and DWAVE_API_SOLVER"
        )
    if code == 429:
        return f"Leap is limiting requests or the quota is spent (429: {error})"
    if code and code >= 500:
        return f"Leap is unavailable ({code}: {error})"
    return f"{kind}: {error}" if not code else f"Leap answered {code}: {error}"


def _without_token(text: str, token: str | None) -> str:
    """By pieces, since an error shows a stray line break in the token as an escape."""
    for piece in (token or "").split():
        text = text.replace(piece, "***")
    return text


@contextmanager
def _without_oceans_log() -> Iterator[None]:
    """It prints Ocean's whole configuration, token included, and quotes replies as they come."""
    logger = logging.getLogger("dwave.cloud")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


class Service:
    def __init__(self, client: Any) -> None:
        from dwave.cloud.api import Problems

        self._token = client.config.token
        # Ocean would repeat a slow or deferred request ten times, whatever our deadline.
        retry = client.config.request_retry.model_dump()
        retry |= {"read": 0, "respect_retry_after_header": False}
        # Unlike the sampler's futures, these calls poll only when asked and need no solver.
        self._problems = Problems.from_config(client.config, retry=retry)

    def close(self) -> None:
        self._problems.close()

    def explain(self, error: Exception | str) -> str:
        return _without_token(error if isinstance(error, str) else _cause(error), self._token)

    def submit(self, record: Record, job: Job, request: Json) -> None:
        """Send a job once. If no reply comes, look for it by its label."""
        try:
            status = self._post(request | {"label": job.label})
        except Exception as error:  # Ocean's errors share no base class
            cause, code = self.explain(error), _status_code(error)
        else:
            if "id" not in status:
                self._fail(record, job, f"Leap refused the job: {status.get('error_msg')}")
            job.id, job.answer = status["id"], status.get("answer")
            job.state = "done" if job.answer else "submitted"
            return record.save()
        found = self.find(record, job)
        if found:
            record.notes.append(f"The reply to job {job.id} was lost; it was found by its label.")
            return record.save()
        # After any other server error, such as a gateway's time-out, the job may yet turn up.
        if code and (code < 500 or (code == 503 and found is not None)):
            self._fail(record, job, f"{cause}; the job was not accepted, and was not sent again")
        raise SamplerError(
            f"{cause}; whether the job arrived is not known, so it was not sent again. "
            f"If it did, {record.recovery}"
        )

    def _post(self, job: Json) -> Json:
        """The very request that Ocean's samplers make, but without their threads."""
        session = self._problems.session
        session.set_accept(_PROBLEMS_TYPE, ask_version="3.0.0", accept_version="~=3.0")
        headers = {"Content-Type": "application/json", "Content-Encoding": "deflate"}
        body = zlib.compress(json.dumps([job]).encode())
        return session.post("", data=body, headers=headers).json()[0]

    def find(self, record: Record, job: Job) -> bool | None:
        """Whether Leap has a job with this label; None if it cannot be asked."""
        try:
            listed = self._problems.list_problems(label=job.label)
        except Exception:
            return None
        for status in listed:
            if status.label == job.label:
                job.id, job.state = status.id, "submitted"
                record.save()
        return job.id is not None

    def wait(self, record: Record, job: Job, deadline: float) -> None:
        """Poll until the job ends, and save its answer or its error."""
        pause = 0.05
        while job.open:
            try:
                left = int(min(max(deadline - time.monotonic(), 0), _LONG_POLL))
                listed = self._problems.get_problem_statuses([job.id], timeout=left or None)
                status = next((each for each in listed if each.id == job.id), None)
                state = status.status.value if status else "Leap does not list it"
                if state == "COMPLETED":
                    job.answer = self._problems.get_problem(job.id).answer.model_dump(mode="json")
            except Exception as error:
                state, code = self.explain(error), _status_code(error)
                if code and code < 500 and code != 429:
                    raise SamplerError(f"job {job.id}: {state}. Later, {record.recovery}") from None
            if state == "COMPLETED":
                job.state = "done"
            elif state in ("FAILED", "CANCELLED"):
                reason = getattr(status, "error_message", None) or "no reason was given"
                job.state, job.error = "failed", self.explain(f"job {job.id} {state}: {reason}")
            elif time.monotonic() >= deadline:
                raise SamplerError(
                    f"gave up waiting for job {job.id} ({state}); a job also stays pending when "
                    f"the quota is spent. It was not cancelled: {record.recovery}"
                )
            else:
                time.sleep(max(min(pause, deadline - time.monotonic()), 0))
                pause = min(2 * pause, _LONGEST_PAUSE)
        record.save()

    def _fail(self, record: Record, job: Job, reason: str) -> None:
        job.state, job.error = "failed", self.explain(reason)
        record.save()
        raise SamplerError(job.error)


@contextmanager
def connected(
    opener: Callable[..., Any], config: Mapping[str, Any]
) -> Iterator[tuple[Any, Service]]:
    """Open an Ocean sampler or client from its config file, `DWAVE_API_*` and `config`."""
    from dwave.cloud.config import load_config

    # A cached list of solvers can show one that has gone offline or changed its graph.
    options = {"cache_enabled": False, **{k: v for k, v in config.items() if v is not None}}
    with _without_oceans_log():
        token = problem = None
        try:
            token = load_config(**options).get("token")
            opened = opener(**options)
        except CtxmixError:
            raise
        except Exception as error:
            problem = _cause(error)
        if problem:
            # Raised out here, it carries none of Ocean's frames or messages along.
            raise SamplerError(_without_token(problem, token))
        client = getattr(opened, "client", opened)
        service = Service(client)
        try:
            yield opened, service
        finally:
            service.close()
            client.close(wait=False)
