// Shows a table that is too wide for the page as one block per row, so that no column is ever out of sight.

const tables = [...document.querySelectorAll(".scroll > table")];

for (const table of tables) {
  const headings = table.tHead.rows[0].cells;
  for (const row of table.tBodies[0].rows) {
    for (const cell of row.cells) cell.dataset.label = headings[cell.cellIndex].textContent.trim();
  }
}

function stackWideTables() {
  for (const table of tables) table.classList.remove("stacked");
  const wide = tables.filter((table) => table.offsetWidth > table.parentElement.clientWidth);
  for (const table of wide) table.classList.add("stacked");
}

// A phone also resizes the window when its address bar hides, which needs no new layout.
let width = innerWidth;
addEventListener("resize", () => {
  if (width !== innerWidth) stackWideTables();
  width = innerWidth;
});
// Unfolding, sorting or lengthening a table can change its width.
addEventListener("toggle", stackWideTables, { capture: true });
addEventListener("click", ({ target }) => target.closest("button, input") && stackWideTables());
stackWideTables();
