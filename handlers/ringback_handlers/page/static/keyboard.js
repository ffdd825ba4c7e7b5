// Keeps a tap from being lost while a phone's keyboard is open.

/**
 * Leaves the focus in a text box as a button is pressed.
 * Bars that made way for the keyboard would otherwise come back, and move the button before its click.
 * @param {MouseEvent} event
 */
export function keepKeyboard(event) {
  const isWriting = document.activeElement?.matches("input, textarea");
  if (isWriting && /** @type {Element} */ (event.target).closest("button")) event.preventDefault();
}
