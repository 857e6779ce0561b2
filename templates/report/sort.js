// Turns each table's headings into buttons that sort it. What is unknown stays last in both directions.
function keyOf(cell) {
  const value = cell.dataset.value;
  if (value === undefined) return cell.textContent === "unknown" ? null : cell.textContent;
  return value === "" ? null : Number(value);
}

function compare(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  return direction * (typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }));
}

function sortBy(heading) {
  const order = heading.getAttribute("aria-sort");
  const descends = order ? order === "ascending" : heading.classList.contains("number");
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
  const body = heading.closest("table").tBodies[0];
  const key = (row) => keyOf(row.cells[heading.cellIndex]);
  body.append(...[...body.rows].sort((a, b) => compare(key(a), key(b), descends ? -1 : 1)));
}

for (const heading of document.querySelectorAll(".sortable:has(tr + tr) th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.addEventListener("click", () => sortBy(heading));
  heading.append(button);
}
