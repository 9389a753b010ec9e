// A subject's whole card: a box for each finger, and for each print whose finger is unknown.

import { listPrints } from "../api.js";
import { attempt, show } from "../dialogs.js";
import { h, name } from "../dom.js";
import { printPicture, thumbnail } from "../pictures.js";
import { may } from "../session.js";
import { Camera } from "../viewer/camera.js";
import { cornersOf, scaling } from "../viewer/geometry.js";
import { Viewer } from "../viewer/viewer.js";
import { eventually } from "../widgets.js";
import { FINGERS } from "../words.js";

async function enlarge(print) {
  const picture = await printPicture(print.id);
  if (!picture) return;
  const viewer = new Viewer(new Camera(), "Enlarged print");
  viewer.placement = scaling(print.ppi);
  show([name(print.subject), `, ${FINGERS[print.finger].toLowerCase()}`], viewer.element, "wide");
  viewer.camera.setHome(
    cornersOf(picture).map((corner) => viewer.placement.transformPoint(corner)),
  );
  viewer.show([{ picture }]);
}

/** `action` gives what goes under a print. */
export function card(prints, action) {
  const box = (print) =>
    h(
      "figure.print",
      may("search")
        ? h(
            "button.frame",
            { onclick: () => attempt(() => enlarge(print)), title: "Enlarge" },
            eventually(thumbnail(printPicture(print.id))),
          )
        : h(".frame", h(".state", "Images need the role search")),
      h(
        "figcaption",
        h(
          "span",
          { title: `${print.name}\n${print.id}, ${Math.round(print.ppi)} ppi` },
          FINGERS[print.finger],
        ),
        action(print),
      ),
    );
  const firsts = FINGERS.slice(1).map((_, index) =>
    prints.find(({ finger }) => finger === index + 1),
  );
  const slot = (print, index) =>
    print
      ? box(print)
      : h("figure.print.absent", h(".frame", "Not enrolled"), h("figcaption", FINGERS[index + 1]));
  return h(
    ".card",
    firsts.some(Boolean) && firsts.map(slot),
    prints.filter((print) => !firsts.includes(print)).map(box),
  );
}

/** `compare` is called with the print that the examiner picks. */
export function showCard(shown, compare) {
  const action = (print) => {
    const onclick = () => {
      dialog.close();
      compare(print);
    };
    return print.id === shown.id
      ? h("span.chip.info", "Shown")
      : h("button.link", { onclick }, "Compare");
  };
  const dialog = show(
    name(shown.subject),
    eventually(listPrints([shown.subject]).then((prints) => card(prints, action))),
    "wide",
  );
}
