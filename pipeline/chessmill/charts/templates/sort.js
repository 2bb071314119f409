// Sorts a table when a heading is clicked. The first click puts the best value first, and the next reverses that.
// Numbers go before text, and empty cells last in either direction.

function compare(a, b, sign) {
  if (a === null || b === null) return (a === null) - (b === null);
  if (typeof a !== typeof b) return typeof a === "number" ? -sign : sign;
  return sign * (typeof a === "number" ? a - b : a.localeCompare(b, undefined, { numeric: true }));
}

function sortBy(heading) {
  const reversed = { ascending: "descending", descending: "ascending" };
  const order = reversed[heading.getAttribute("aria-sort")] ?? heading.dataset.first;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const body = heading.closest("table").tBodies[0];
  const value = (row) => JSON.parse(row.cells[heading.cellIndex].dataset.order);
  body.append(...[...body.rows].sort((a, b) => compare(value(a), value(b), order === "ascending" ? 1 : -1)));
}

for (const heading of document.querySelectorAll("th[data-first]")) {
  heading.querySelector("button").addEventListener("click", () => sortBy(heading));
}
