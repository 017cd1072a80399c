"""The file that makes paid work recoverable. It is rewritten at each change, and holds no token."""

import hashlib
import os
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from ctxmix_qubo.qubo.qubo import Qubo
from ctxmix_qubo.qubo.saved import SavedQubo
from ctxmix_qubo.samplers.leap.account import Account
from ctxmix_qubo.samplers.leap.chip import Placement
from ctxmix_qubo.samplers.leap.service import State, Status
from ctxmix_qubo.support import files
from ctxmix_qubo.support.documents import converted, plain
from ctxmix_qubo.support.errors import InputError, SamplerError
from ctxmix_qubo.support.files import Json, PathLike

if TYPE_CHECKING:
    import dimod

DEFAULT_FOLDER = "leap-jobs"


@dataclass
class Job:
    step: int  # which of the record's decoders reads it
    label: str
    placement: Placement | None  # a hybrid job has none
    # "sending" is written before the request, so it stays if the process dies or a reply is lost.
    state: State = "sending"
    id: str | None = None
    answer: Json | None = None  # as the service sent it
    error: str | None = None
    due: float | None = None  # when a hybrid job's time limit is up, in seconds since 1970

    @property
    def open(self) -> bool:
        return self.state in ("sending", "submitted")


@dataclass
class Record:
    path: Path
    sampler: str
    solver: str
    account: Account
    source: Json | None
    decoders: list[Qubo] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, path: PathLike) -> "Record":
        with files.reading_document(path, "jobs") as saved:
            jobs = [
                Job(**job | {"placement": job["placement"] and Placement(**job["placement"])})
                for job in saved["jobs"]
            ]
            account = msgspec.convert(saved["account"], Account)
            decoders = [converted(own, SavedQubo).qubo() for own in saved["decoders"]]
            if not jobs or max(job.step for job in jobs) >= len(decoders):
                raise ValueError("its jobs and decoders do not match")
            head = (saved["sampler"], saved["solver"], account, saved["source"])
            return cls(Path(path), *head, decoders, jobs, saved["notes"])

    def save(self) -> None:
        body = {key: value for key, value in vars(self).items() if key != "path"}
        body["account"] = msgspec.to_builtins(self.account)
        body["jobs"] = [asdict(job) for job in self.jobs]
        body["decoders"] = [plain(SavedQubo.of(decoder)) for decoder in self.decoders]
        try:
            files.write_document(self.path, "jobs", body)
        except OSError as error:
            raise SamplerError(
                f"cannot write the record {self.path} ({error.strerror}), and no job is sent "
                "without it"
            ) from None

    def add_job(self, placement: Placement | None, time_limit: float | None) -> Job:
        """A job of the latest step, on disk before anything is sent."""
        job = Job(len(self.decoders) - 1, f"ctxmix-qubo {os.urandom(8).hex()}", placement)
        job.due = time_limit and time.time() + time_limit
        replace(self, jobs=[*self.jobs, job]).save()
        self.jobs.append(job)
        return job

    def update(self, job: Job, status: Status) -> None:
        job.state, job.id, job.answer = status.state, status.id, status.answer
        job.error = status.remark if status.state == "failed" else None
        self.save()

    @property
    def recovery(self) -> str:
        return f"`ctxmix-qubo fetch {self.path}` finishes the fit without submitting again"

    def reads(self, step: int) -> "dimod.SampleSet | None":
        """What the step's finished jobs returned, on the QUBO's own variables."""
        import dimod

        bqm = self.decoders[step].bqm
        answers = [self._read(job)[0] for job in self.jobs if job.step == step and job.answer]
        if not answers:
            return None
        return dimod.SampleSet.from_samples_bqm(
            (np.concatenate(answers), range(bqm.num_variables)), bqm
        )

    def _read(self, job: Job) -> tuple[np.ndarray, np.ndarray]:
        """One row of bits for each read, and each read's share of broken chains."""
        import dimod
        from dwave.cloud.coders import decode_qp_numpy

        assert job.answer is not None
        try:
            if job.placement is None:
                samples = dimod.SampleSet.from_serializable(job.answer["data"])
                size = self.decoders[job.step].bqm.num_variables
                columns = [samples.variables.index(variable) for variable in range(size)]
                bits = (samples.record.sample[:, columns] > 0).astype(np.int8)
                return np.repeat(bits, samples.record.num_occurrences, axis=0), np.zeros(0)
            answer = decode_qp_numpy({"type": "ising", "answer": dict(job.answer)})
            spins = np.repeat(answer["solutions"], answer["num_occurrences"], axis=0)
            return job.placement.unembed(spins, range(spins.shape[1]))
        except (LookupError, TypeError, ValueError) as error:
            raise SamplerError(
                f"the answer to job {job.id} cannot be read ({error}); it is kept in {self.path}"
            ) from None

    def details(self) -> Json:
        done = [job for job in self.jobs if job.answer]
        details: Json = {
            "solver": self.solver,
            "jobs": sum(job.id is not None for job in self.jobs),
            "problem_ids": [job.id for job in self.jobs if job.id],
            "record": str(self.path),
        }
        answers = [job.answer for job in done if job.answer]
        if done and (placement := done[-1].placement):
            broken = np.concatenate([self._read(job)[1] for job in done])
            times = [answer["timing"].get("qpu_access_time", 0) for answer in answers]
            details |= {
                "qubits": placement.qubits,
                "longest_chain": placement.longest_chain,
                "chain_break_share": float(broken.mean()),
                "qpu_seconds": sum(times) / 1e6,
            }
        elif done:
            infos = [answer["data"].get("info", {}) for answer in answers]
            for name, key in (("qpu", "qpu_access_time"), ("charged", "charge_time")):
                details[f"{name}_seconds"] = sum(info.get(key, 0) for info in infos) / 1e6
        return details | ({"incidents": self.notes} if self.notes else {})


def new_record_path(chosen: PathLike | None, qubo: Qubo, sampler: str) -> Path:
    """Where to record a fit. It refuses to overwrite a record, or to repeat an unfinished fit."""
    if chosen is not None:
        if Path(chosen).exists():
            raise InputError(
                f"{chosen} exists, and may hold paid work; nothing was submitted. "
                f"Finish it with `ctxmix-qubo fetch {chosen}`, or choose another path"
            )
        return Path(chosen)
    with qubo.bqm.to_file() as model:
        stem = f"{sampler}-{hashlib.sha256(model.read()).hexdigest()[:10]}"
    Path(DEFAULT_FOLDER).mkdir(exist_ok=True)
    for earlier in map(Record.load, sorted(Path(DEFAULT_FOLDER).glob(f"{stem}-*.json"))):
        if any(job.open for job in earlier.jobs):
            raise InputError(
                f"this fit already has an unfinished job, so nothing was submitted. "
                f"{earlier.recovery}; delete that file to start afresh"
            )
    return Path(DEFAULT_FOLDER, f"{stem}-{os.urandom(3).hex()}.json")
