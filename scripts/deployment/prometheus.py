"""Runs Prometheus as docs/reference/monitoring.md says: by the pods' annotations, with the alerts."""

import json
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from .commands import ROOT
from .kubernetes import serve, write

POD = "__meta_kubernetes_pod"
ANNOTATION = f"{POD}_annotation_prometheus_io"


def start(work: Path) -> None:
    scrape = {
        "job_name": "ridgeline",
        "kubernetes_sd_configs": [{"role": "pod", "kubeconfig_file": f"{work}/kubeconfig"}],
        "tls_config": {"ca_file": f"{work}/ca.crt", "server_name": "ridgeline-peer"},
        "relabel_configs": [
            {"source_labels": [f"{ANNOTATION}_scrape"], "regex": "true", "action": "keep"},
            {
                "source_labels": [f"{POD}_ip", f"{ANNOTATION}_port"],
                "separator": ":",
                "target_label": "__address__",
            },
            {"source_labels": [f"{ANNOTATION}_scheme"], "target_label": "__scheme__"},
            {"source_labels": [f"{POD}_name"], "target_label": "instance"},
        ],
    }
    settings = {
        "global": {"scrape_interval": "5s", "evaluation_interval": "5s"},
        "rule_files": [f"{ROOT}/deploy/monitoring/alerts.yaml"],
        "scrape_configs": [scrape],
    }
    config = write(work / "prometheus.json", settings)
    serve(work, f"prometheus --config.file={config} --storage.tsdb.path={work}/metrics")


def ask(route: str) -> Any:
    with urllib.request.urlopen(f"http://127.0.0.1:9090/api/v1/{route}", timeout=60) as answer:
        return json.load(answer)["data"]


def values(query: str) -> list[float]:
    found = ask(f"query?query={urllib.parse.quote(query)}")["result"]
    return [float(sample["value"][1]) for sample in found]


def alerts() -> set[str]:
    """Those whose condition holds, whether or not it has held for long enough to fire."""
    (group,) = ask("rules")["groups"]
    assert not [rule for rule in group["rules"] if rule["health"] == "err"], group
    return {rule["name"] for rule in group["rules"] if rule["alerts"]}
