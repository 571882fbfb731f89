"""How waiting-bound trials scale over 1, 2 and 4 Dask workers, and what a trial costs each process.

    .ci/offline python contrib/benchmarks/dask_scaling.py [--trials N] [--seconds S] [--threads N]

The scheduler and the workers are real processes on loopback. Exits 1 below 90% of linear.
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.cluster import Cluster
from support.project import Project

WORKERS, TARGET = (1, 2, 4), 0.9


def write_suite(folder, trials, seconds):
    project = Project(folder)
    project.suite(project.shell_agent(f"sleep {seconds}; echo done"))
    for number in range(trials):
        project.case(f"case-{number}", expect={"must_contain": ["done"]})
    return project


def cpu_seconds(scheduler, workers):
    """Of the finished clients, the scheduler and the workers. The agents' own is left out."""
    clients = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = [sum(psutil.Process(process.pid).cpu_times()[:2]) for process in (scheduler, *workers)]
    return clients.ru_utime + clients.ru_stime, used[0], sum(used[1:])


def timed_run(project, parallelism, *arguments):
    """Seconds for the whole command, and from the first trial to the report."""
    start = time.perf_counter()
    project.run("--parallelism", parallelism, *arguments, expect=0, timeout=3600)
    whole = time.perf_counter() - start
    report = json.loads((project.iteration() / "result.json").read_bytes())
    began, ended = (datetime.fromisoformat(report[key]) for key in ("start_time", "end_time"))
    return whole, (ended - began).total_seconds()


def measure(project, cluster, threads, trials):
    workers, rates = [], {}
    print("workers  command s  trials s  of linear  CPU ms a trial: client  scheduler  workers")
    for size in WORKERS:
        workers += [cluster.worker(f"worker-{number}", threads=threads) for number in range(len(workers), size)]
        cluster.wait_for(*workers)
        before = cpu_seconds(cluster.scheduler, workers)
        on_dask = ["--executor=dask", f"--executor-kwarg=address={cluster.address}"]
        whole, working = timed_run(project, threads * size, *on_dask)
        after = cpu_seconds(cluster.scheduler, workers)
        client, scheduler, working_cpu = ((new - old) * 1000 / trials for old, new in zip(before, after, strict=True))
        rates[size] = 1 / (working * size)
        linear = rates[size] / rates[WORKERS[0]]
        print(
            f"{size:7} {whole:10.2f} {working:9.2f} {linear:10.0%} {client:23.1f} {scheduler:10.1f} {working_cpu:8.1f}"
        )
    return min(rates.values()) / rates[WORKERS[0]]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=128)
    parser.add_argument("--seconds", type=float, default=1, help="how long each agent waits")
    parser.add_argument("--threads", type=int, default=4, help="of each worker")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as cluster:
        project = write_suite(Path(folder), options.trials, options.seconds)
        linear = measure(project, cluster, options.threads, options.trials)
        whole, working = timed_run(project, options.threads * WORKERS[-1])
        print(f"{'local':>7} {whole:10.2f} {working:9.2f}   (as many at once as on {WORKERS[-1]} workers)")
    return linear < TARGET


if __name__ == "__main__":
    sys.exit(main())
