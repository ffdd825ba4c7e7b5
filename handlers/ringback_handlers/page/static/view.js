// Draws the page from descriptions, and changes only what differs from the last drawing.
//
// So focus, scrolling, selections and half-typed text outlive any news. A string is only ever a
// text node, and the page's content policy forbids any other way.

/** @typedef {Record<string, any>} Props */
/** @typedef {(props: any, ended: AbortSignal) => (props: any) => Part | Nothing} Setup */
/** @typedef {false | null | undefined | "" | 0} Nothing */
/** @typedef {Part | string | number | Nothing | Children} Child */
/** @typedef {Child[]} Children */
/**
 * @typedef {object} Drawn
 * @property {Part | string} part
 * @property {ChildNode} node
 * @property {Map<string, Drawn>} children
 * @property {(props: any) => Part | Nothing} [view]
 * @property {AbortController} [life]
 */

const SVG_TAGS = new Set(["svg", "path"]);
const TYPED_INTO = new Set(["value", "checked"]);
const OWN_PROPS = new Set(["key", "mounted", "updated"]);

/** The description of one element or component. */
export class Part {
  /** @param {string} name @param {Props} props @param {Child[]} children @param {Setup} [setup] */
  constructor(name, props, children, setup) {
    this.name = name;
    this.props = props;
    this.children = children;
    this.setup = setup;
  }
}

/**
 * Describes an element. `name` is a tag and its classes, as in "p.quiet". A falsy child is left out.
 *
 * Props may come first. A name with a hyphen, `role` and `for` are attributes, and the rest are
 * properties, except for these:
 * - `key` tells apart siblings that may come and go, and `class` adds classes that may change.
 * - `onclick` and the like redraw after the handler, and again when a promise from it has settled.
 * - `mounted` is given the element once it is in the page, and `updated` after every drawing.
 *
 * @param {string} name @param {...(Props | Child)} rest
 */
export function h(name, ...rest) {
  const hasProps = rest[0]?.constructor === Object;
  return new Part(name, hasProps ? /** @type {Props} */ (rest.shift()) : {}, /** @type {Child[]} */ (rest));
}

let components = 0;

/**
 * Makes a part that has state of its own. `setup` runs once when the part appears, and returns the
 * function that describes it. `ended` is aborted when it goes. Another `key` gives a new one.
 *
 * @template P
 * @param {(props: P, ended: AbortSignal) => (props: P) => Part | Nothing} setup
 * @returns {(props: P & {key?: unknown}) => Part}
 */
export function component(setup) {
  const name = `#${++components}`;
  return (props) => new Part(name, props, [], setup);
}

let drawAll = () => {};
let isDue = false;
/** @type {(() => void)[]} */
const afterwards = [];

/** Keeps `parent` filled with what `view` describes. @param {Element} parent @param {() => Child} view */
export function mount(parent, view) {
  let drawn = new Map();
  drawAll = () => {
    drawn = fill(parent, drawn, [view()]);
    for (const act of afterwards.splice(0)) act();
  };
  redraw();
}

/** Draws the page again as soon as the present work ends. Call it when state changes by itself. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    drawAll();
  });
}

/** @param {Element} parent @param {Map<string, Drawn>} before @param {Child[]} children */
function fill(parent, before, children) {
  /** @type {Map<string, Drawn>} */
  const after = new Map();
  for (const [id, part] of identified(children)) after.set(id, draw(part, before.get(id)));
  for (const [id, gone] of before) if (!after.has(id)) remove(gone);
  let next = parent.firstChild;
  for (const { node } of after.values()) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  return after;
}

/**
 * Pairs each child with what matches it to its last drawing: its name, key and turn among its like.
 * @param {Child[]} children @returns {Generator<[string, Part | string]>}
 */
function* identified(children, counts = new Map()) {
  for (const child of children) {
    if (Array.isArray(child)) yield* identified(child, counts);
    else if (child) {
      const kind = child instanceof Part ? `${child.name} ${child.props.key ?? ""}` : "";
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
      yield [`${kind} ${counts.get(kind)}`, child instanceof Part ? child : String(child)];
    }
  }
}

/** @param {Part | string} part @param {Drawn} [drawn] @returns {Drawn} */
function draw(part, drawn) {
  if (typeof part !== "string") return part.setup ? drawComponent(part, part.setup, drawn) : drawElement(part, drawn);
  if (drawn && drawn.part !== part) drawn.node.textContent = part;
  return { part, node: drawn?.node ?? new Text(part), children: new Map() };
}

/** @param {Part} part @param {Setup} setup @param {Drawn} [drawn] @returns {Drawn} */
function drawComponent(part, setup, drawn) {
  const life = drawn?.life ?? new AbortController();
  const view = drawn?.view ?? setup(part.props, life.signal);
  const [[id, root] = ["", ""]] = identified([view(part.props)]);
  const inner = draw(root, drawn?.children.get(id));
  for (const [was, gone] of drawn?.children ?? []) if (was !== id) remove(gone);
  return { part, node: inner.node, children: new Map([[id, inner]]), view, life };
}

/** @param {Part} part @param {Drawn} [drawn] @returns {Drawn} */
function drawElement(part, drawn) {
  const [tag, ...classes] = part.name.split(".");
  const node = /** @type {Element} */ (drawn?.node ?? create(tag));
  const { props } = part;
  const before = drawn?.part instanceof Part ? drawn.part.props : {};
  const children = fill(node, drawn?.children ?? new Map(), part.children);
  if (!drawn || props.class !== before.class) {
    setProp(node, "class", [...classes, props.class].filter(Boolean).join(" ") || null);
  }
  for (const name of Object.keys({ ...before, ...props })) {
    const now = TYPED_INTO.has(name) ? /** @type {Props} */ (node)[name] : before[name];
    if (props[name] !== now && name !== "class" && !OWN_PROPS.has(name)) setProp(node, name, props[name]);
  }
  if (props.mounted && !drawn) afterwards.push(() => props.mounted(node));
  if (props.updated) afterwards.push(() => props.updated(node));
  return { part, node, children };
}

/** @param {string} tag */
function create(tag) {
  return SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

/** @param {Element & Props} node @param {string} name @param {any} value */
function setProp(node, name, value) {
  if (name.startsWith("on")) node[name] = value ? (/** @type {Event} */ event) => void handle(value, event) : null;
  else if (name === "style") Object.assign(node.style, value);
  else if (node instanceof SVGElement || /-|^(role|for|class)$/.test(name)) {
    if (value === null || value === undefined) node.removeAttribute(name);
    else node.setAttribute(name, value);
  } else if (value !== null && value !== undefined) node[name] = value;
  else if (typeof node[name] === "boolean") node[name] = false;
  else node.removeAttribute(name);
}

/** @param {(event: Event) => unknown} handler @param {Event} event */
function handle(handler, event) {
  const outcome = handler(event);
  redraw();
  if (outcome instanceof Promise) outcome.finally(redraw);
}

/** @param {Drawn} drawn */
function remove(drawn) {
  drawn.node.remove();
  end(drawn);
}

/** @param {Drawn} drawn */
function end({ life, children }) {
  life?.abort();
  children.forEach(end);
}
