"""A stand-in for Leap on 127.0.0.1, which refuses what the service is documented to refuse."""

import base64
import hashlib
import json
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

import dimod
import dwave.graphs
import numpy as np
from dwave.cloud.testing import mocks
from neal import SimulatedAnnealingSampler

TOKEN = "DEV-0123456789abcdef-secret"
_PARAMETERS = {"qpu": ("num_reads", "auto_scale", "annealing_time"), "hybrid": ("time_limit",)}


def _qpu(name, graph, topology):
    # Real chips have gaps.
    graph.remove_nodes_from(list(graph)[5::97])
    graph.remove_edges_from(list(graph.edges)[3::211])
    properties = {
        "category": "qpu",
        "supported_problem_types": ["ising", "qubo"],
        "parameters": dict.fromkeys(_PARAMETERS["qpu"], ""),
        "qubits": sorted(graph),
        "couplers": sorted(map(sorted, graph.edges)),
        "num_qubits": max(graph) + 1,
        "topology": topology,
        "h_range": [-4, 4],
        "j_range": [-1, 1],
        "extended_j_range": [-2, 1],
        "num_reads_range": [1, 10_000],
        "annealing_time_range": [0.5, 2000],
        "problem_run_duration_range": [0, 1e6],
        "problem_timing_data": mocks.qpu_problem_timing_data("advantage"),
    }
    return {"identity": {"name": name, "version": {"graph_id": "first"}}, "properties": properties}


def _solvers():
    hybrid = {
        "category": "hybrid",
        "supported_problem_types": ["bqm"],
        "parameters": {"time_limit": ""},
        "minimum_time_limit": [[1, 3.0], [1024, 3.0], [4096, 10.0]],
        "version": "2.0",
    }
    solvers = [
        _qpu("Zephyr", dwave.graphs.zephyr_graph(4), {"type": "zephyr", "shape": [4, 4]}),
        _qpu("Pegasus", dwave.graphs.pegasus_graph(4), {"type": "pegasus", "shape": [4]}),
        {"identity": {"name": "Hybrid"}, "properties": hybrid},
    ]
    return {
        s["identity"]["name"]: s | {"status": "ONLINE", "avg_load": 0, "description": ""}
        for s in solvers
    }


def _packed(array, dtype):
    return base64.b64encode(np.asarray(array, dtype).tobytes()).decode()


class Leap(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.solvers, self.jobs, self.uploads = _solvers(), {}, {}
        self.submissions = 0  # requests to submit, accepted or not
        self.on_submit = []  # for each in turn: None, an HTTP status, "drop", "refuse" or "answer"
        self.on_poll = []  # to answer first: HTTP statuses, or "omit"
        self.most_uploads = 100
        self.final_status = "COMPLETED"
        self.lists_jobs = True
        self.before_reply = lambda: None
        self.url = f"http://127.0.0.1:{self.server_port}/"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def accept(self, job):
        solver = self.solvers[job["solver"]["name"]]
        properties, parameters = solver["properties"], job["params"]
        _require(solver["status"] == "ONLINE", "Solver is offline")
        _require(
            job["solver"].get("version") == solver["identity"].get("version"), "Wrong graph_id"
        )
        _require(set(parameters) <= set(properties["parameters"]), "Unknown parameter")
        _require(0 < len(job["label"].encode("cp1252")) <= 1024, "Bad label")
        solve = self._anneal if properties["category"] == "qpu" else self._solve
        answer, number = solve(job["data"], parameters, properties), f"job-{len(self.jobs)}"
        self.jobs[number] = job | {"answer": answer}
        return self.status(number) | {"status": "PENDING"}

    def status(self, number):
        status = {key: self.jobs[number][key] for key in ("type", "solver", "label")}
        status |= {
            "id": number,
            "status": self.final_status,
            "submitted_on": "2027-01-01T00:00:00Z",
        }
        return status | (
            {"error_message": "Internal fault"} if self.final_status == "FAILED" else {}
        )

    def _anneal(self, data, parameters, properties):
        fields, couplings = (
            np.frombuffer(base64.b64decode(data[key]), "<f8") for key in ("lin", "quad")
        )
        _require(len(fields) == len(properties["qubits"]), "Qubits are not on the graph")
        h = {
            q: field
            for q, field in zip(properties["qubits"], fields, strict=True)
            if not np.isnan(field)
        }
        edges = [(u, v) for u, v in properties["couplers"] if u in h and v in h]
        _require(len(couplings) == len(edges), "Couplers are not on the graph")
        _require(np.isfinite(couplings).all(), "A coupling is not finite")
        # Stricter than the service, which would scale these.
        in_range = (
            max(map(abs, h.values())) <= 4 + 1e-9 and (np.abs(couplings + 0.5) <= 1.5 + 1e-9).all()
        )
        _require(in_range, "A bias is out of range")
        reads, anneal = parameters.get("num_reads", 1), parameters.get("annealing_time", 20)
        _require(1 <= reads <= 10_000 and 0.5 <= anneal <= 2000, "A parameter is out of range")
        _require(reads * (anneal + 55) + 1000 <= 1e6, "The run time is too long")
        bqm = dimod.BQM(h, dict(zip(edges, couplings, strict=True)), 0, "SPIN")
        distinct = min(reads, 50)
        found = SimulatedAnnealingSampler().sample(
            bqm, num_reads=distinct, beta_range=(0.3, 50), seed=0
        )
        spins = found.record.sample[:, [found.variables.index(q) for q in sorted(h)]]
        return {
            "format": "qp",
            "num_variables": properties["num_qubits"],
            "timing": {"qpu_access_time": 15_000 + 100 * reads},
            "active_variables": _packed(sorted(h), "<i4"),
            "num_occurrences": _packed(
                list(map(len, np.array_split(range(reads), distinct))), "<i4"
            ),
            "energies": _packed(found.record.energy, "<f8"),
            "solutions": _packed(np.packbits(spins > 0, axis=1), "u1"),
        }

    def _solve(self, data, parameters, _):
        _require(parameters["time_limit"] >= 3, "The time limit is too low")
        bqm = dimod.BQM.from_file(b"".join(self.uploads[data["data"]].values()))
        best = SimulatedAnnealingSampler().sample(bqm, num_reads=100, seed=0).first.sample
        backwards = dict(reversed(list(best.items())))
        info = {"charge_time": 3e6, "qpu_access_time": 1e5}
        samples = dimod.SampleSet.from_samples_bqm(backwards, bqm, info=info, sort_labels=False)
        return {"format": "bq", "data": samples.to_serializable()}


class _Refusal(Exception):
    pass


def _require(condition, message):
    if not condition:
        raise _Refusal(message)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _reply(self, body, code=200):
        data, wanted = json.dumps(body).encode(), self.headers.get("Accept", "")
        self.send_response(code)
        self.send_header("Content-Type", wanted if "vnd.dwave" in wanted else "application/json")
        if code in (429, 503):
            self.send_header("Retry-After", "3600")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _error(self, code, message="Try later"):
        self._reply({"error_code": code, "error_msg": message}, code)

    def _route(self):
        url, token = urlparse(self.path), self.headers.get("X-Auth-Token")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if token != TOKEN:
            return self._error(401, f"Invalid token {token}")
        first, *rest = url.path.strip("/").split("/")
        if first == "solvers":
            solvers = self.server.solvers
            if len(rest) == 1:
                return self._reply(list(solvers.values()))
            return self._reply(solvers[rest[1]]) if rest[1] in solvers else self._error(404)
        if first == "bqm":
            return self._upload(rest[1:], body)
        if self.command == "POST":
            deflated = self.headers.get("Content-Encoding") == "deflate"
            return self._submit(json.loads(zlib.decompress(body) if deflated else body))
        return self._look_up(rest, parse_qs(url.query))

    do_GET = do_POST = do_PUT = _route

    def _submit(self, jobs):
        leap = self.server
        leap.submissions += 1
        fault = leap.on_submit.pop(0) if leap.on_submit else None
        if isinstance(fault, int):
            return self._error(fault)
        try:
            _require(fault != "refuse", "Solver is offline")
            statuses = [leap.accept(job) for job in jobs]
        except _Refusal as refusal:
            statuses = [{"error_code": 400, "error_msg": str(refusal)}]
        if fault == "answer":
            [number] = [status["id"] for status in statuses]
            statuses = [leap.status(number) | {"answer": leap.jobs[number]["answer"]}]
        leap.before_reply()
        return self.connection.close() if fault == "drop" else self._reply(statuses)

    def _look_up(self, rest, query):
        leap = self.server
        if "label" in query:
            found = [
                leap.status(n) for n, job in leap.jobs.items() if job["label"] in query["label"]
            ]
            return self._reply(found) if leap.lists_jobs else self._error(403)
        number = rest[0] if rest else query["id"][0]
        if leap.on_poll or number not in leap.jobs:
            fault = leap.on_poll.pop(0) if leap.on_poll else 404
            return self._reply([]) if fault == "omit" else self._error(fault)
        status = leap.status(number)
        return self._reply(status | {"answer": leap.jobs[number]["answer"]} if rest else [status])

    def _upload(self, rest, body):
        uploads = self.server.uploads
        if not rest:
            if len(uploads) >= self.server.most_uploads:
                return self._error(400, f"No room for {TOKEN}")
            uploads[name := f"upload-{len(uploads)}"] = {}
            return self._reply({"id": name})
        if rest[1] == "part":
            uploads[rest[0]][int(rest[2])] = body
        parts = [
            {"part_number": n, "checksum": hashlib.md5(part).hexdigest()}
            for n, part in uploads[rest[0]].items()
        ]
        return self._reply({"status": "UPLOAD_IN_PROGRESS", "parts": parts})
