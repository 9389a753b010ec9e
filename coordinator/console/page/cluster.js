// The nodes, the shards and the work in the background.

import { call, callCluster } from "../api.js";
import { fill, h, name, repeat } from "../dom.js";
import { chip, notice, table } from "../widgets.js";
import { sentence } from "../words.js";
import { backlogState } from "./unsolved.js";

const REFRESH_MILLISECONDS = 5000;

const short = (id) => id.slice(-8);

const stateChip = (text, state) =>
  chip(text, { ready: "good", serving: "good", down: "bad", damaged: "bad" }[state] ?? "warning");

function nodeRow({ id, role, address, zone, state, version, runtime, free_bytes, disk_full }) {
  const free = free_bytes === undefined ? "" : `${(free_bytes / 2 ** 30).toFixed(1)} GiB`;
  return [
    h("code", short(id)),
    role,
    name(address),
    name(zone),
    [stateChip(state, state), disk_full && chip("disk full", "bad")],
    version,
    runtime,
    free,
  ];
}

function groupRow(group) {
  const replica = ({ node, state }) =>
    stateChip(
      [short(node), node === group.leader && " · leads", state !== "serving" && ` · ${state}`],
      state,
    );
  return [
    name(group.name),
    chip(group.available ? "available" : "unavailable", group.available ? "good" : "bad"),
    h(".row.wrapped", group.replicas.map(replica)),
  ];
}

function reenrolmentState({ state, copied, prints, failed, trouble }) {
  if (state === "none") return "None";
  const progress = `${sentence(state)} ${copied} of ${prints} prints done, ${failed} failed.`;
  return [progress, trouble && chip(trouble, "bad")];
}

/** A job that cannot be read says why, and the rest of the page still shows. */
function jobRows() {
  const jobs = {
    "Search of the unsolved file": async () =>
      backlogState((await call("list-leads", { limit: 1 })).backlog)[1],
    "Re-enrolment": async () => reenrolmentState(await call("reenrolment-status")),
  };
  return Promise.all(
    Object.entries(jobs).map(async ([job, read]) => [
      job,
      await read().catch((error) => chip(error.message, "bad")),
    ]),
  );
}

export async function clusterPage(_, signal) {
  const [page, fault, jobs] = [h(".page"), h("div"), h("div")];
  const update = async () => {
    const { cluster, healthy, nodes, groups } = await callCluster("cluster-status");
    fill(
      page,
      h(
        "header",
        h("div", h("h1", "Cluster"), h("p.muted", h("code", cluster))),
        chip(healthy ? "Healthy" : "Needs attention", healthy ? "good" : "bad"),
      ),
      fill(fault),
      h(
        "section",
        h("h2", "Nodes"),
        table(
          ["Node", "Role", "Address", "Zone", "State", "Version", "Runtime", ["Free", "number"]],
          nodes.map(nodeRow),
        ),
      ),
      h("section", h("h2", "Jobs"), jobs),
      h(
        "section",
        h("h2", "Shards and other groups"),
        table(["Group", "State", "Replicas"], groups.map(groupRow)),
      ),
    );
    jobRows().then((rows) => fill(jobs, table(["Job", "State"], rows)));
  };
  await update();
  repeat(REFRESH_MILLISECONDS, signal, () =>
    update().catch((error) =>
      fill(fault, notice("error", `This may be out of date. ${sentence(error.message)}`)),
    ),
  );
  return page;
}
