// Compares two files, or a file and an enrolled print, one to one.

import { call, encoded } from "../api.js";
import { fill, h, name } from "../dom.js";
import { bitmap } from "../pictures.js";
import { Camera } from "../viewer/camera.js";
import { cornersOf, scaling } from "../viewer/geometry.js";
import { numbered } from "../viewer/marks.js";
import { Viewer } from "../viewer/viewer.js";
import { dropZone, loading, notice } from "../widgets.js";
import { FINGERS, bits, count, sentence } from "../words.js";

async function pane(label, { image, ppi, origin }, points) {
  const picture = await bitmap(image);
  const inImage = points.map(({ x, y }) => ({ x: x - origin.x, y: y - origin.y }));
  const viewer = new Viewer(new Camera(), label);
  viewer.placement = scaling(ppi);
  viewer.marks = (toScreen) => numbered("pair", inImage.map(toScreen));
  const shown = picture ? cornersOf(picture) : inImage;
  if (shown.length > 0)
    viewer.camera.setHome(shown.map((point) => viewer.placement.transformPoint(point)));
  viewer.show(picture ? [{ picture }] : []);
  return viewer.element;
}

async function comparison({ score, pairs, mirrored, first, second, print, notes }) {
  const enrolled = print && [
    " with ",
    name(print.subject),
    `, ${FINGERS[print.finger].toLowerCase()}`,
  ];
  const panes = await Promise.all([
    pane(
      "First print",
      first,
      pairs.map(({ probe }) => probe),
    ),
    pane(
      "Second print",
      second,
      pairs.map(({ print }) => print),
    ),
  ]);
  return [
    notes.map((note) => notice("warning", sentence(note))),
    h(
      "p",
      h("strong.score", `${bits(score)} bits · `),
      `${count(pairs.length, "pair")} of minutiae`,
      enrolled,
      mirrored && ", one side mirrored",
    ),
    h(
      ".sides",
      panes.map((element) => h("div", element)),
    ),
  ];
}

/** `print` is the id of an enrolled print, which stands in for the second file. */
export async function comparePage({ print }) {
  const [files, found] = [[], h("section")];
  let latest;
  const compare = async () => {
    const [file, other] = await Promise.all(files.map((each) => encoded(each)));
    return comparison(await call("compare", { file, other, print, images: true }));
  };
  const zone = (side, heading) => {
    const chosen = h("bdi", "An image, a transaction or a minutiae record");
    return dropZone(heading, chosen, async ([file]) => {
      files[side] = file;
      fill(chosen, file.name);
      if (!files[0] || !(print || files[1])) return;
      fill(found, loading("Comparing"));
      const comparing = compare().catch((error) => notice("error", sentence(error.message)));
      latest = comparing;
      const content = await comparing;
      if (latest === comparing) fill(found, content);
    });
  };
  return h(
    ".page",
    h("header", h("h1", "Compare two prints")),
    h(
      ".sides",
      zone(0, "Drop the first print here"),
      print
        ? h("p.muted", "It is compared with the enrolled print ", h("code", print))
        : zone(1, "Drop the second print here"),
    ),
    found,
  );
}
