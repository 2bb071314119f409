// Chooses which curves are shown: the measure, the rows that are ticked in a key, and the row under the pointer.

const all = (selector) => [...document.querySelectorAll(selector)];
const curves = all(".chart path");

document.querySelector("#measure")?.addEventListener("change", ({ target }) => {
  all("#curves .charts").forEach((pair, index) => (pair.hidden = index !== target.selectedIndex));
});

for (const label of all(".key label")) {
  label.addEventListener("change", ({ target }) => {
    const row = `[data-row="${label.dataset.row}"]`;
    for (const curve of all(`.chart path${row}`)) curve.classList.toggle("off", !target.checked);
    for (const box of all(`.key label${row} input`)) box.checked = target.checked;
  });
}

document.addEventListener("mouseover", ({ target }) => {
  const row = target.closest("[data-row]")?.dataset.row;
  curves.forEach((curve) => curve.classList.toggle("faded", row !== undefined && curve.dataset.row !== row));
});
