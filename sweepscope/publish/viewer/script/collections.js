// Small helpers for lists, tables and numbers.

/**
 * Looks a user's text up in a table, where "constructor" must find nothing.
 * @template T @param {Record<string, T>} table @param {string} key
 */
export function lookUp(table, key) {
  return Object.hasOwn(table, key) ? table[key] : undefined;
}

/** @template T @param {Iterable<T>} values */
export function unique(values) {
  return [...new Set(values)];
}

/** Keeps the first item of each key. @template T @param {T[]} items @param {(item: T) => unknown} key */
export function uniqueBy(items, key) {
  return [...grouped(items, key).values()].map(([first]) => first);
}

/** @template T, K @param {Iterable<T>} items @param {(item: T) => K} key @returns {Map<K, T[]>} */
export function grouped(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

/** @template T @param {Iterable<T>} items @param {(item: T) => any} key */
export function sortedBy(items, key) {
  const keyed = [...items].map((item) => ({ item, rank: key(item) }));
  return keyed.sort((a, b) => Number(a.rank > b.rank) - Number(a.rank < b.rank)).map(({ item }) => item);
}

/** Returns the first list that is not empty. @template T @param {T[][]} lists */
export function firstFilled(...lists) {
  return lists.find((list) => list.length) ?? [];
}

/** Lists each item with the next. @template T @param {T[]} items @returns {[T, T][]} */
export function neighbours(items) {
  return items.slice(1).map((item, index) => [items[index], item]);
}

/** Makes options whose label is their value. @param {string[]} values @returns {Options} */
export function plainOptions(values) {
  return new Map(values.map((value) => [value, value]));
}

/** Writes three significant digits or the whole part, whichever is longer. @param {number} value */
export function rounded(value) {
  const decimals = Number.isInteger(value) ? 0 : Math.max(0, 2 - Math.floor(Math.log10(Math.abs(value))));
  const [whole, fraction] = value.toFixed(Math.min(decimals, 20)).split(".");
  return whole.replace(/\B(?=(\d{3})+$)/g, ",") + (fraction ? `.${fraction}` : "");
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${rounded(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Joins the first few names, and counts the rest. @param {string[]} names */
export function listed(names, most = 40) {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}
