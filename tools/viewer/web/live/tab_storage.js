// What the intake's pages remember until their tab closes. No other origin or port can read it.

/** @type {Map<string, any>} All that there is, where the user has turned storage off. */
const values = new Map();

/** @param {string} name */
export function recall(name) {
    try {
        return values.has(name) ? values.get(name) : JSON.parse(sessionStorage.getItem(name) || '');
    } catch (error) {
        return null;
    }
}

/** @param {string} name @param {unknown} value */
export function remember(name, value) {
    values.set(name, value);
    try {
        sessionStorage.setItem(name, JSON.stringify(value));
    } catch (error) {
        // It then lasts until the page is reloaded.
    }
}
