"""Starts a Kubernetes of one node, inside the namespaces that scripts/test-kubernetes made.

Nothing here is stopped or unmounted, because it all ends with those namespaces.
"""

import json
import os
import secrets
import socket
import subprocess
import uuid
from pathlib import Path
from typing import Any

from .commands import run, wait_for

NODE = "node"
NODE_ADDRESS = "10.244.0.1"
PODS = "10.244.0.0/24"
SERVICES = "10.96.0.0/24"
ZONE = "zone-a"

# A kubelet insists on these, and they hold for the whole machine. It is shown files in their place.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def write(path: Path, content: object) -> Path:
    """Anything but text is written as JSON, which every reader of YAML takes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def serve(work: Path, command: str) -> None:
    words = command.split()
    with (work / f"{words[0]}.log").open("w") as log:
        subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def get(*what: str) -> Any:
    return json.loads(run("kubectl", "get", *what, "--output=json"))


def create(kind: str, name: str, **fields: object) -> None:
    manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}} | fields
    run("kubectl", "create", "--filename=-", text=json.dumps(manifest))


def add_volumes(work: Path, count: int) -> None:
    """Stands in for a provisioner: each volume is an empty folder, for any one claim."""
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}
    for _ in range(count):
        folder = work / "volumes" / str(uuid.uuid4())
        folder.mkdir(parents=True)
        spec = {
            "capacity": {"storage": "1Ti"},
            "accessModes": ["ReadWriteOnce", "ReadWriteMany"],
            "local": {"path": str(folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }
        create("PersistentVolume", folder.name, spec=spec)


def mount_control_groups() -> None:
    """Mounts the hierarchies anew, so that the namespace's own group is the root of each."""
    top = Path("/sys/fs/cgroup")
    if (top / "cgroup.controllers").exists():
        run("umount", top)
        run("mount", "-t", "cgroup2", "cgroup2", top)
        (top / "init").mkdir()
        for process in (1, os.getpid()):
            write(top / "init/cgroup.procs", process)
        controllers = (top / "cgroup.controllers").read_text().split()
        write(top / "cgroup.subtree_control", " ".join(f"+{name}" for name in controllers))
        return
    hierarchies = [line.split(":")[1] for line in Path("/proc/self/cgroup").read_text().split()]
    run("umount", "--recursive", top)
    run("mount", "-t", "tmpfs", "tmpfs", top)
    for controllers_of_one in filter(None, hierarchies):
        folder = top / controllers_of_one.removeprefix("name=")
        folder.mkdir()
        run("mount", "-t", "cgroup", "-o", controllers_of_one, "cgroup", folder)


def isolate(work: Path) -> None:
    socket.sethostname(NODE)
    mount_control_groups()
    # The kubelet and containerd have paths in these that no option moves.
    for path in ("/run", "/var/lib", "/var/log"):
        (work / f"root{path}").mkdir(parents=True)
        run("mount", "--bind", work / f"root{path}", path)
    files = {f"/proc/sys/{name}": str(value) for name, value in KERNEL_SETTINGS.items()}
    files["/etc/resolv.conf"] = f"nameserver {NODE_ADDRESS}\n"
    # With systemd-resolved, that is a link into /run, which is now empty.
    if (resolver := Path("/etc/resolv.conf").resolve()).is_relative_to("/run"):
        write(resolver, "")
    for path, text in files.items():
        run("mount", "--bind", write(work / f"root{path}", text), path)
    run("mount", "--make-rshared", "/")
    for words in (
        "link set lo up",
        "link add pods type bridge",
        f"address add {NODE_ADDRESS}/24 dev pods",
        # A bridge otherwise takes its address from a port, and changes it as pods come and go.
        "link set pods address 02:00:00:00:00:01 up",
        "route add default dev pods",
    ):
        run("ip", *words.split())
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ |= {"HOME": str(work), "KUBECONFIG": str(work / "kubeconfig")}


def start_control_plane(work: Path) -> None:
    token, key, config = secrets.token_hex(), work / "accounts.key", work / "kubeconfig"
    run("openssl", "genrsa", "-out", key)
    tokens = write(work / "tokens", f"{token},admin,1,system:masters\n")
    serve(work, f"etcd --data-dir={work}/etcd")
    serve(
        work,
        f"""kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address={NODE_ADDRESS}
        --cert-dir={work}/api --token-auth-file={tokens} --service-cluster-ip-range={SERVICES}
        --service-account-key-file={key} --service-account-signing-key-file={key}
        --service-account-issuer=https://localhost --kubelet-preferred-address-types=InternalIP
        --feature-gates=PodTopologyLabelsAdmission=true""",
    )
    authority = work / "api/apiserver.crt"
    for words in (
        f"set-cluster test --server=https://{NODE_ADDRESS}:6443 --certificate-authority={authority}",
        f"set-credentials test --token={token}",
        "set-context test --cluster=test --user=test --namespace=afis",
        "use-context test",
    ):
        run("kubectl", "config", *words.split())
    wait_for("the API server is ready", lambda: run("kubectl", "get", "--raw=/readyz"))
    for program in ("kube-controller-manager", "kube-scheduler"):
        serve(work, f"{program} --kubeconfig={config} --leader-elect=false --secure-port=0")
    # The size of the connection table is the whole machine's, so kube-proxy must leave it alone.
    serve(
        work,
        f"kube-proxy --kubeconfig={config} --conntrack-max-per-core=0 "
        "--masquerade-all --oom-score-adj=0",
    )
    # Answers are kept for 30 seconds, as in a cluster that kubeadm makes.
    names = f""".:53 {{
        kubernetes cluster.local {{
            kubeconfig {config} test
            ttl 30
        }}
        cache 30
    }}"""
    serve(work, f"coredns -conf {write(work / 'Corefile', names)}")


def start_node(work: Path, image: str) -> None:
    addresses = {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]}
    bridge = {
        "type": "bridge",
        "bridge": "pods",
        "isGateway": True,
        "hairpinMode": True,
        "ipam": addresses,
    }
    write(work / "cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})
    runtime = f"""version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "docker.io/library/{image}:pause"
        restrict_oom_score_adj = true
        disable_apparmor = true
        cni = {{ bin_dir = "{work}/plugins", conf_dir = "{work}/cni" }}
    """
    address = work / "containerd.sock"
    os.environ |= {"CONTAINERD_ADDRESS": str(address), "CONTAINERD_NAMESPACE": "k8s.io"}
    serve(
        work, f"containerd --address={address} --config={write(work / 'containerd.toml', runtime)}"
    )
    wait_for(
        "containerd has the images", lambda: run("ctr", "images", "import", work / "images.tar")
    )
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{address}",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "clusterDNS": [NODE_ADDRESS],
        "clusterDomain": "cluster.local",
        "volumePluginDir": f"{work}/volume-plugins",
        "protectKernelDefaults": True,
        "oomScoreAdj": 0,
        "failSwapOn": False,
        # A full disk must not cost the images, which cannot be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "100Mi"},
    }
    serve(
        work,
        f"""kubelet --config={write(work / "kubelet.json", settings)} --kubeconfig={work}/kubeconfig
        --node-ip={NODE_ADDRESS} --node-labels=topology.kubernetes.io/zone={ZONE}""",
    )
    wait_for(
        "the node is ready", lambda: run("kubectl", "wait", "--for=condition=Ready", f"node/{NODE}")
    )


def start(work: Path, image: str) -> None:
    isolate(work)
    start_control_plane(work)
    start_node(work, image)
    run("kubectl", "create", "namespace", "afis")
    run("kubectl", "label", "namespace", "afis", "pod-security.kubernetes.io/enforce=restricted")
