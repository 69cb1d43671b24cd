// The driver has no mouse or keyboard of its own: these build them from `Input` events.
const KEY_CODES = {
  Backspace: 8,
  Tab: 9,
  Enter: 13,
  Shift: 16,
  Control: 17,
  Escape: 27,
  " ": 32,
  End: 35,
  Home: 36,
  ArrowLeft: 37,
  ArrowUp: 38,
  ArrowRight: 39,
  ArrowDown: 40,
  Delete: 46,
};
const MODIFIER_BITS = { Control: 2, Shift: 8 };

export const mouse = (cdp, type, params) => cdp.send("Input.dispatchMouseEvent", { type, ...params });

export async function clickAt(cdp, point, { button = "left", count = 1 } = {}) {
  await mouse(cdp, "mouseMoved", point);
  for (let clickCount = 1; clickCount <= count; clickCount++) {
    await mouse(cdp, "mousePressed", { ...point, button, clickCount });
    await mouse(cdp, "mouseReleased", { ...point, button, clickCount });
  }
}

function identify(key) {
  const upper = key.toUpperCase();
  if (/^[A-Z]$/.test(upper)) return { key, code: `Key${upper}`, windowsVirtualKeyCode: upper.charCodeAt(0) };
  if (/^\d$/.test(key)) return { key, code: `Digit${key}`, windowsVirtualKeyCode: key.charCodeAt(0) };
  if (!(key in KEY_CODES)) return { key };
  const code = key in MODIFIER_BITS ? `${key}Left` : key.replace(" ", "Space");
  return { key, code, windowsVirtualKeyCode: KEY_CODES[key] };
}

function textOf(key, modifier) {
  if (modifier === "Control") return undefined;
  if (key === "Enter") return "\r";
  return key.length === 1 ? key : undefined;
}

export async function press(cdp, name, modifier) {
  const dispatch = (type, key, more) => cdp.send("Input.dispatchKeyEvent", { type, ...identify(key), ...more });
  const key = modifier === "Shift" && name.length === 1 ? name.toUpperCase() : name;
  const modifiers = MODIFIER_BITS[modifier];
  const text = textOf(key, modifier);
  if (modifier) await dispatch("rawKeyDown", modifier, { modifiers });
  await dispatch(text ? "keyDown" : "rawKeyDown", key, { modifiers, text });
  await dispatch("keyUp", key, { modifiers });
  if (modifier) await dispatch("keyUp", modifier);
}
