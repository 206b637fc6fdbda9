// Presses what a selector names, as a mouse would. Says why not, if it cannot.
(selector) => {
  let element;
  try {
    element = document.querySelector(selector);
  } catch {
    return "invalid";
  }
  if (!element || element.matches(":disabled")) return "absent";
  const { x, y, width, height } = element.getBoundingClientRect();
  const at = { bubbles: true, cancelable: true, composed: true, clientX: x + width / 2, clientY: y + height / 2 };
  for (const name of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
    element.dispatchEvent(new (name.startsWith("pointer") ? PointerEvent : MouseEvent)(name, at));
  }
  return "clicked";
}
