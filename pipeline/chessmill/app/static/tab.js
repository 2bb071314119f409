// What this tab remembers through a reload: its place among the games, and its settings.

export const recall = (name) => JSON.parse(sessionStorage.getItem(`chessmill-${name}`));
export const remember = (name, value) => sessionStorage.setItem(`chessmill-${name}`, JSON.stringify(value));

/** Make a menu or a checkbox keep its value through a reload, under its id. */
export function keep(field) {
  const key = `chessmill-${field.id}`, kept = sessionStorage.getItem(key), isBox = field.type === "checkbox";
  if (isBox) field.checked = kept === "true";
  else if (kept !== null) field.value = kept;
  field.addEventListener("change", () => sessionStorage.setItem(key, isBox ? field.checked : field.value));
  return field;
}
