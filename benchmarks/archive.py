"""What an archive costs: S3 against disk, many small objects, and a night's addition.

Run it under .ci/with-minio. It exits with 1 if a target is missed.
"""

import asyncio
import os
import shutil
import statistics
import sys
import threading
import time
from collections import deque
from datetime import datetime, timedelta
from pathlib import Path

from measure import Targets, arguments, jobcast, measure, speedup, workspace

MACHINE = ("--cores", 30_000, "--load", 0.9)
OBJECTS, DELAY_S = 2000, 0.03


def environment(address: str) -> dict[str, str]:
    """Static keys and a loopback endpoint, and nothing of the machine's own AWS settings."""
    return {
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "testkey",
        "AWS_SECRET_ACCESS_KEY": "testsecret",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def large_object(work: Path, server: str, targets: Targets) -> None:
    log, remote, env = work / "jobs.psv", "s3://test/large/jobs.psv", environment(server)
    for output in (log, remote):
        jobcast("generate", "--jobs", 5_000_000, *MACHINE, "-o", output, env=env)
    ratio = speedup(
        lambda n: jobcast("ingest", log, "-o", work / f"from-disk-{n}"),
        lambda n: jobcast("ingest", remote, "-o", work / f"from-s3-{n}", env=env),
    )
    targets.at_most("ingest from MinIO, times the time from disk", ratio, 1.5)
    log.unlink()


def delaying_proxy(server: str) -> str:
    """Starts a proxy on loopback that holds back each request, and returns its address."""
    host, port = server.split(":")

    async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        while data := await source.read(1 << 16):
            if data.startswith((b"GET ", b"HEAD ", b"PUT ", b"POST ", b"DELETE ")):
                await asyncio.sleep(DELAY_S)
            sink.write(data)
            await sink.drain()
        sink.close()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        replies, requests = await asyncio.open_connection(host, int(port))
        await asyncio.gather(
            carry(reader, requests), carry(replies, writer), return_exceptions=True
        )

    loop = asyncio.new_event_loop()
    listener = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"


def small_objects(work: Path, server: str, targets: Targets) -> None:
    log, folder = work / "small.psv", work / "small"
    jobcast("generate", "--jobs", 50 * OBJECTS, "-o", log)
    header, *lines = log.read_text().splitlines(keepends=True)
    folder.mkdir()
    for n in range(OBJECTS):
        (folder / str(n)).write_text(header + "".join(lines[50 * n : 50 * n + 50]))
    curl = ["curl", "--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"]
    curl += ["--user", "testkey:testsecret", "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    measure([*curl, "--upload-file", f"{folder}/[0-{OBJECTS - 1}]", f"http://{server}/test/small/"])

    proxy = delaying_proxy(server)
    one_by_one = measure([*curl, f"http://{proxy}/test/small/[0-99]"]).seconds * OBJECTS / 100
    run = jobcast("ingest", "s3://test/small/", "-o", work / "store", env=environment(proxy))
    if run.row()["ran"] != 50 * OBJECTS:
        sys.exit(f"jobs were lost: {run.stdout}")
    print(f"{OBJECTS} objects: {run.seconds:.2f} s; fetched one by one: {one_by_one:.0f} s")
    targets.at_most("small objects, times the time one by one", run.seconds / one_by_one, 0.1)


def one_more_day(work: Path, targets: Targets) -> None:
    """The jobs that ended in the 24 hours before the last submission are the day that is added."""
    logs = work / "logs"
    old = logs / "old.psv"
    jobcast("generate", "--jobs", 15_100_000, *MACHINE, "-o", old)
    with old.open("rb") as file:
        header, tail = next(file), deque(file, 500_000)
    submit, end = (header.split(b"|").index(name) for name in (b"Submit", b"End"))
    last = max(line.split(b"|")[submit] for line in tail)
    first = (datetime.fromisoformat(last.decode()) - timedelta(days=1)).isoformat().encode()
    later = [line for line in tail if line.split(b"|")[end] > first]
    day = [line for line in later if line.split(b"|")[end] <= last]
    os.truncate(old, old.stat().st_size - sum(map(len, later)))

    whole = jobcast("ingest", logs, "-o", work / "years")
    (logs / "day.psv").write_bytes(header + b"".join(day))
    times = []
    for n in range(3):
        shutil.copytree(work / "years", work / f"years-{n}", copy_function=os.link)
        os.sync()
        time.sleep(1)
        added = jobcast("ingest", logs, "-o", work / f"years-{n}")
        if added.row()["ran"] != len(day):
            sys.exit(f"{len(day)} jobs should have been added: {added.stdout}")
        times.append(added.seconds)
    seconds = statistics.median(times)
    print(f"{whole.row()['ran']} jobs: {whole.seconds:.1f} s; a day of {len(day)}: {seconds:.2f} s")
    targets.at_most("adding a day, times the first ingest", seconds / whole.seconds, 0.05)


def main() -> None:
    options, targets = arguments(__doc__).parse_args(), Targets()
    server = os.environ.get("JOBCAST_TEST_S3", "")
    if not server.startswith("127.0.0.1:"):
        sys.exit("run this under .ci/with-minio")
    with workspace(options.work) as work:
        large_object(work, server, targets)
        small_objects(work, server, targets)
        one_more_day(work, targets)
    targets.exit()


if __name__ == "__main__":
    main()
