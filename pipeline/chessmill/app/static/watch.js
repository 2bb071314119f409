// The Watch view: two models play each other.

import { autoplay } from "./autoplay.js";
import { byId } from "./dom.js";
import { Settings } from "./settings.js";
import { keep } from "./tab.js";

const pace = keep(byId("pace"));
const seats = { white: new Settings("white", { plays: true }), black: new Settings("black", { plays: true, index: -1 }) };
const start = (plies) => autoplay.start((colour) => seats[colour], { plies, pause: () => pace.value });

byId("step").onclick = () => start(1);

export const watch = { start, canStart: () => true };
