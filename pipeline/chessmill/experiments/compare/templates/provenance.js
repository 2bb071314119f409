// Unfolds a run's provenance when its name is clicked in a table.

for (const link of document.querySelectorAll("td.name a")) {
  link.addEventListener("click", () => (document.querySelector(`${link.hash} details`).open = true));
}
