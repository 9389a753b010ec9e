"""Takes the Helm chart through a cluster's life, on the Kubernetes that kubernetes.py started."""

import base64
import json
import os
import secrets
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import prometheus
from .commands import ROOT, passed, refused, run, wait_for
from .kubernetes import ZONE, add_volumes, create, get, write
from .load import HOST, Load

CHART = ROOT / "deploy/helm/ridgeline"
WAIT = ["--wait", "--timeout=10m"]
UPGRADE: list[str | Path] = ["helm", "upgrade", "ridgeline", CHART, "--reuse-values"]
WORKERS = 2
BACKUP = "/backup/ridgeline"


def is_healthy(work: Path, coordinators: int = 3, shard_nodes: int = 3) -> bool:
    nodes = json.loads(run(work / "ridgeline", "cluster", "status", "--json"))["nodes"]
    wanted = (
        ["coordinator"] * coordinators + ["gpu-worker"] * WORKERS + ["shard-node"] * shard_nodes
    )
    holds_a_share = all(node["replicas"] for node in nodes if node["role"] != "gpu-worker")
    return sorted(node["role"] for node in nodes) == wanted and holds_a_share


def pods(*selector: str) -> list[Any]:
    roles = "app.kubernetes.io/component in (coordinator, shard-node, gpu-worker)"
    return list(get("pods", f"--selector={','.join([roles, *selector])}")["items"])


def install(work: Path, image: str, *options: str) -> None:
    add_volumes(work, 6)
    values = [
        f"--values={Path(__file__).with_name('values.yaml')}",
        f"--set=image.repository={image}",
    ]
    run("helm", "install", "ridgeline", CHART, *values, *options, *WAIT)
    for name in ("ca.crt", "admin.token"):
        write(work / name, base64.b64decode(get("secret/ridgeline")["data"][name]).decode())
    os.environ["RIDGELINE_SERVER"] = f"https://{HOST}:7440"
    os.environ["RIDGELINE_CA"] = f"{work}/ca.crt"
    os.environ["RIDGELINE_TOKEN_FILE"] = f"{work}/admin.token"
    wait_for("it is installed", lambda: run(work / "ridgeline", "cluster", "status"))


def start(work: Path, image: str, load: Load) -> None:
    run("helm", "lint", "--strict", CHART)
    add_volumes(work, 1)
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    create("PersistentVolumeClaim", "backups", spec=claim)
    create("Secret", "backup-key", stringData={"backup.key": secrets.token_hex(32)})
    install(work, image)
    first = load.new_print()
    run(work / "ridgeline", "enroll", "--shards=5", "--ppi=500", first)
    load.acknowledged.append(first)
    wait_for("8 nodes are healthy", lambda: is_healthy(work))
    nodes = load.call("cluster-status")[0]["nodes"]
    assert {node["zone"] for node in nodes if node["role"] == "shard-node"} == {ZONE}, nodes
    prometheus.start(work)
    wait_for("Prometheus scrapes 8 pods", lambda: prometheus.values("ridgeline_ready") == [1] * 8)
    limits = prometheus.values("ridgeline_index_limit_bytes")
    assert [round(limit / 2**30, 2) for limit in limits] == [0.7] * 3, limits
    passed("the shard nodes know their zone and their memory limit")


def check_values() -> None:
    """What the chart refuses, and what the API server makes of the options that cannot run here."""
    refused("at least", *UPGRADE, "--set=shardNode.replicas=2")
    refused("schema", *UPGRADE, "--set=shardNodes.replicas=5")
    refused("cannot be lowered", *UPGRADE, "--set=coordinator.replicas=1,image.tag=next")
    refused("not both", *UPGRADE, "--set=backup.s3.location=s3://afis/daily")
    options = [
        "--set=worker.gpus=1,worker.autoscaling.enabled=true,backup.keySecret=key",
        "--set=backup.s3.location=s3://afis/daily,backup.s3.secret=s3,backup.s3.serviceAccount=afis",
    ]
    manifest = run("helm", "template", "trial", CHART, *options)
    # Pod Security judges a workload's pod template with a warning.
    run(
        "kubectl",
        "label",
        "--overwrite",
        "namespace",
        "afis",
        "pod-security.kubernetes.io/warn=restricted",
    )
    dry_run = ["kubectl", "create", "--dry-run=server", "--warnings-as-errors", "--filename=-"]
    run(*dry_run, text=manifest)
    refused(
        "PodSecurity", *dry_run, text=manifest.replace("runAsNonRoot: true", "runAsNonRoot: false")
    )
    passed("wrong values are refused, and GPUs, autoscaling and S3 pass a dry run")


def scale(work: Path, load: Load) -> None:
    add_volumes(work, 2)
    with load.during("scaled to 5 shard nodes"):
        run(*UPGRADE, *WAIT, "--set=shardNode.replicas=5")
        wait_for("5 shard nodes hold a share", lambda: is_healthy(work, shard_nodes=5))
    with load.during("scaled to 3 shard nodes"):
        run(*UPGRADE, *WAIT, "--set=shardNode.replicas=3")
        wait_for("the 2 that went are forgotten", lambda: is_healthy(work))


def upgrade(work: Path, image: str, load: Load) -> None:
    def all_run(tag: str) -> bool:
        return {pod["spec"]["containers"][0]["image"] for pod in pods()} == {f"{image}:{tag}"}

    run(
        "ctr",
        "images",
        "tag",
        "--force",
        *(f"docker.io/library/{image}:{tag}" for tag in ("first", "next")),
    )
    add_volumes(work, 2)
    secret = get("secret/ridgeline")["data"]
    with load.during("upgraded to another image and 5 coordinators"):
        run(*UPGRADE, *WAIT, "--set=image.tag=next,coordinator.replicas=5")
        wait_for("every pod is new", lambda: all_run("next") and is_healthy(work, coordinators=5))
    # The Service sends calls to a drained coordinator until its readiness probe has failed.
    with load.during("rolled back to 3 coordinators", calls_may_fail=True):
        run("helm", "rollback", "ridgeline", *WAIT)
        wait_for("every pod is as before", lambda: all_run("first") and is_healthy(work))
    assert get("secret/ridgeline")["data"] == secret


def lose_a_volume(work: Path, load: Load, pod: str) -> None:
    with load.during(
        f"lost and replaced {pod} and its volume", calls_may_fail="coordinator" in pod
    ):
        run("kubectl", "delete", f"pvc/data-{pod}", "--wait=false")
        (container,) = get(f"pod/{pod}")["status"]["containerStatuses"]
        run("ctr", "tasks", "kill", "--signal=KILL", container["containerID"].split("/")[-1])
        run("kubectl", "delete", f"pod/{pod}")
        # No volume is free, so the new pod cannot start.
        wait_for(
            "the lost-node alert is raised", lambda: "RidgelineNodeLost" in prometheus.alerts()
        )
        refused("needs attention", work / "ridgeline", "cluster", "status")
        before = {each["metadata"]["uid"] for each in pods() if each["metadata"]["name"] != pod}
        refused("ridgeline-health", *UPGRADE, *WAIT, "--set=image.tag=next")
        assert before <= {each["metadata"]["uid"] for each in pods()}
        assert "RidgelineNodeLost" in prometheus.alerts()
        passed("an upgrade is refused while a node is down, and the alert holds")
        add_volumes(work, 1)
        wait_for("the empty node is refilled", lambda: is_healthy(work))
        wait_for("the alert ends", lambda: "RidgelineNodeLost" not in prometheus.alerts())


def give_up_a_search(load: Load) -> None:
    labels = 'method="v1.Galleries/Search", code=~"Cancelled|DeadlineExceeded"'
    unanswered = f"ridgeline_calls_total{{{labels}}}"
    before = sum(prometheus.values(unanswered))
    with suppress(TimeoutError):
        load.call("search", load.acknowledged[0].read_bytes(), timeout=0.1)
    wait_for(
        "a search that timed out is counted", lambda: sum(prometheus.values(unanswered)) > before
    )


def starve(work: Path, load: Load) -> None:
    def not_ready() -> list[str]:
        return [
            pod["metadata"]["name"]
            for pod in pods()
            if not pod["status"].get("containerStatuses", [{}])[0].get("ready")
        ]

    # Enrolments are rightly refused here, so there is no load.
    refused(
        "ridgeline-shard-node",
        *UPGRADE,
        "--wait",
        "--timeout=45s",
        "--set=shardNode.settings.memory-limit-mib=0",
    )
    assert not_ready() == ["ridgeline-shard-node-2"], not_ready()
    assert "RidgelineNodeNotReady" in prometheus.alerts()
    load.search()
    passed("a node whose indexes do not fit is not ready, and the upgrade stops at it")
    run("helm", "rollback", "ridgeline", *WAIT)
    wait_for("a rollback mends that", lambda: is_healthy(work))


def run_backup_job(name: str, arguments: list[str] | None = None) -> None:
    job = json.loads(
        run(
            "kubectl",
            "create",
            "job",
            name,
            "--from=cronjob/ridgeline-backup",
            "--dry-run=client",
            "--output=json",
        )
    )
    if arguments:
        job["spec"]["template"]["spec"]["containers"][0]["args"] = arguments
    run("kubectl", "create", "--filename=-", text=json.dumps(job))
    run("kubectl", "wait", "--for=condition=Complete", "--timeout=5m", f"job/{name}")


def restore(work: Path, image: str, load: Load) -> None:
    before = load.acknowledged[:]
    with load.during("backed up by the CronJob"):
        run_backup_job("backup")
    load.acknowledged = before
    run("helm", "uninstall", "ridgeline", "--cascade=foreground", *WAIT)
    run("kubectl", "delete", "secrets,pvc", "--selector=app.kubernetes.io/instance=ridgeline")
    install(work, image, "--set=backup.folder=restored")
    refused("no gallery yet", work / "ridgeline", "list")
    run_backup_job("restore", ["restore", BACKUP])
    load.listing()
    load.search()
    passed(f"the {len(before)} prints from before the backup are restored into a new cluster")


def check(work: Path, image: str) -> None:
    load = Load(work)
    try:
        start(work, image, load)
        check_values()
        scale(work, load)
        upgrade(work, image, load)
        restarts = [pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods()]
        assert not any(restarts), restarts
        give_up_a_search(load)
        starve(work, load)
        lose_a_volume(work, load, "ridgeline-shard-node-0")
        lose_a_volume(work, load, "ridgeline-coordinator-0")
        restore(work, image, load)
    except BaseException:
        logs = "kubectl logs --selector=app.kubernetes.io/name=ridgeline --prefix --tail=20"
        subprocess.run(
            f"{logs}; kubectl events --types=Warning; kubectl get pods", shell=True, check=False
        )
        raise
