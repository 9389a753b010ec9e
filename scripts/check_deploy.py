"""Checks the Compose file and the Helm chart with the image that `make image` built.

usage: check_deploy.py compose|chart

Both need Docker. `chart` also needs helm, kubectl, etcd, kube-apiserver and openssl. It has no
kubelet: it runs the pods' commands, environment and secrets as containers.
"""

import base64
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CHART = str(ROOT / "deploy/helm/ridgeline")
NAME = f"ridgeline-check-{os.getpid()}"
PRINTS = 4

Client = Callable[..., str]


def run(*command: str, text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)}\n{done.stdout}{done.stderr}")
    return done.stdout


def refused(cause: str, *command: str, text: str = "") -> None:
    try:
        run(*command, text=text)
    except RuntimeError as error:
        assert cause in str(error).split("\n", 1)[1], error
    else:
        raise AssertionError(f"{command} was not refused")


def wait_for(what: str, ask: Callable[[], object]) -> None:
    deadline, failure = time.monotonic() + 300, None
    while time.monotonic() < deadline:
        try:
            if ask():
                print(f"ok: {what}", flush=True)
                return
        except RuntimeError as error:
            failure = error
        time.sleep(2)
    raise AssertionError(f"gave up waiting for {what}: {failure}")


def enrol(client: Client, work: Path, nodes: int) -> None:
    def is_up() -> bool:
        status = json.loads(client("cluster", "status"))
        return bool(status["healthy"]) and len(status["nodes"]) == nodes

    program = str(ROOT / "target/release/ridgeline")
    run(program, "synth", str(work / "prints"), "--fingers", str(PRINTS))
    run("chmod", "-R", "a+rX", str(work / "prints"))
    wait_for(f"{nodes} nodes are healthy", is_up)
    client("enroll", "--shards=4", "/prints/gallery.csv")


def search(client: Client, when: str) -> None:
    found = json.loads(client("search", "/prints/gallery.csv").splitlines()[0])
    assert found["complete"] and found["searched"] == PRINTS and found["candidates"], found
    print(f"ok: a whole search {when}", flush=True)


def check_compose(work: Path, cleanup: ExitStack) -> None:
    tool = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    compose = [*tool, "--project-name", NAME, "--file", str(ROOT / "deploy/compose.yaml")]
    cleanup.callback(run, *compose, "down", "--volumes", "--timeout=0")
    run(*compose, "up", "--detach")

    def client(*words: str) -> str:
        mount = f"{work}/prints:/prints:ro"
        return run(*compose, "run", "--rm", "-T", "-v", mount, "client", "--json", *words)

    enrol(client, work, nodes=8)
    run(*compose, "kill", "shard-node-1", "coordinator-1", "gpu-worker-1")
    search(client, "with one container of each role killed")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def start_api_server(work: Path, cleanup: ExitStack) -> None:
    etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token, key = free_port(), secrets.token_hex(), str(work / "accounts.key")
    (work / "tokens").write_text(f"{token},admin,1,system:masters\n")
    run("openssl", "genrsa", "-out", key)
    for command in [
        (
            f"etcd --data-dir={work}/etcd --listen-client-urls={etcd} --advertise-client-urls={etcd} "
            f"--listen-peer-urls={peers}"
        ),
        (
            f"kube-apiserver --etcd-servers={etcd} --bind-address=127.0.0.1 --secure-port={port} "
            f"--advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir={work}/api "
            f"--token-auth-file={work}/tokens --service-cluster-ip-range=10.96.0.0/24 "
            f"--service-account-key-file={key} --service-account-signing-key-file={key} "
            "--service-account-issuer=https://localhost"
        ),
    ]:
        server = cleanup.enter_context(subprocess.Popen(command.split(), stderr=subprocess.DEVNULL))
        cleanup.callback(server.kill)
    os.environ["KUBECONFIG"] = str(work / "kubeconfig")
    for words in [
        (
            f"set-cluster check --server=https://127.0.0.1:{port} "
            f"--certificate-authority={work}/api/apiserver.crt"
        ),
        f"set-credentials check --token={token}",
        "set-context check --cluster=check --user=check --namespace=afis",
        "use-context check",
    ]:
        run("kubectl", "config", *words.split())
    wait_for("the API server", lambda: run("kubectl", "get", "--raw=/readyz"))
    run("kubectl", "create", "namespace", "afis")
    run("kubectl", "label", "namespace", "afis", "pod-security.kubernetes.io/enforce=restricted")
    run("kubectl", "create", "serviceaccount", "default")


def get(kind: str) -> Any:
    return json.loads(run("kubectl", "get", kind, "--output=json"))


def admit(spec: Any) -> None:
    """Has Pod Security judge the pod, and shows that it is judging."""
    volumes = [*spec["volumes"], {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}}
    create = ["kubectl", "create", "--dry-run=server", "--filename=-"]
    spec = spec | {"volumes": volumes}
    run(*create, text=json.dumps(pod | {"spec": spec}))
    refused("PodSecurity", *create, text=json.dumps(pod | {"spec": spec | {"securityContext": {}}}))


def container(work: Path, name: str, spec: Any) -> list[str]:
    """The arguments of `docker run` that stand for a pod, up to its image."""
    (own,), stored = spec["containers"], get("secret/ridgeline")["data"]
    folder = work / name
    folder.mkdir(exist_ok=True)
    for item in spec["volumes"][0]["secret"]["items"]:
        (folder / item["path"]).write_bytes(base64.b64decode(stored[item["key"]]))
    run("chmod", "-R", "a+rX", str(folder))
    arguments = [f"--network={NAME}", "--read-only", "--cap-drop=ALL", "--rm"]
    arguments += [f"--user={spec['securityContext']['runAsUser']}", f"-v={folder}:/secrets:ro"]
    fields = {"POD_NAME": name, "POD_IP": f"{NAME}-{name}", "POD_ZONE": ""}
    for variable in (variable for variable in own["env"] if "value" in variable):
        value = variable["value"]
        for field, text in fields.items():
            value = value.replace(f"$({field})", text)
        arguments.append(f"--env={variable['name']}={value}")
    if any(mount["mountPath"] == "/data" for mount in own["volumeMounts"]):
        arguments.append("--volume=/data")
    return [*arguments, own["image"]]


def check_chart(work: Path, cleanup: ExitStack) -> None:
    start_api_server(work, cleanup)
    run("helm", "lint", "--strict", CHART)
    run("helm", "install", "ridgeline", CHART, "--set=shardNode.replicas=4")
    run("docker", "network", "create", "--internal", NAME)
    cleanup.callback(run, "docker", "network", "rm", NAME)
    for workload in get("statefulsets,deployments")["items"]:
        spec = workload["spec"]["template"]["spec"]
        admit(spec)
        for ordinal in range(workload["spec"]["replicas"]):
            pod = f"{workload['metadata']['name']}-{ordinal}"
            names = [f"--name={NAME}-{pod}", f"--network-alias={pod}.ridgeline-peers"]
            names += ["--network-alias=ridgeline"] if "coordinator" in pod else []
            words = [*container(work, pod, spec), *spec["containers"][0]["args"]]
            run("docker", "run", "--detach", *names, *words)
            cleanup.callback(run, "docker", "rm", "--force", "--volumes", f"{NAME}-{pod}")

    # With no controller to run the drain job, the upgrade must skip it. It is run below.
    secret, upgrade = get("secret/ridgeline")["data"], ["helm", "upgrade", "ridgeline", CHART]
    options = "--set=shardNode.replicas=3,worker.gpus=1,worker.autoscaling.enabled=true"
    run(*upgrade, "--no-hooks", options)
    assert get("secret/ridgeline")["data"] == secret
    admit(get("deployment/ridgeline-gpu-worker")["spec"]["template"]["spec"])
    both = "--set=coordinator.replicas=1,image.tag=next"
    refused("cannot be lowered", *upgrade, "--no-hooks", both)
    refused("at least", *upgrade, "--no-hooks", "--set=shardNode.replicas=2")
    refused("schema", *upgrade, "--no-hooks", "--set=shardNodes.replicas=5")
    hook = run("helm", "get", "hooks", "ridgeline")
    hook = next(text for text in hook.split("---") if "name: ridgeline-drain" in text)
    job = json.loads(run("kubectl", "create", "--dry-run=server", "-o=json", "-f=-", text=hook))
    drain = job["spec"]["template"]["spec"]
    admit(drain)
    print("ok: installed and upgraded under the restricted level, with the same secret", flush=True)

    as_job = container(work, "drain", drain)

    def client(*words: str) -> str:
        return run("docker", "run", f"-v={work}/prints:/prints:ro", *as_job, "--json", *words)

    enrol(client, work, nodes=9)
    assert len(client(*drain["containers"][0]["args"]).splitlines()) == 1
    run("docker", "pause", f"{NAME}-ridgeline-shard-node-3", f"{NAME}-ridgeline-shard-node-0")
    search(client, "without the drained node and one more")


def main() -> None:
    checks = {"compose": check_compose, "chart": check_chart}
    if len(sys.argv) != 2 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work, ExitStack() as cleanup:
        checks[sys.argv[1]](Path(work), cleanup)


if __name__ == "__main__":
    main()
