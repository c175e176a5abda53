// Shortens a name to the room that it has. What stays longest is the function's own name, without
// its scope and arguments, and then the words in which it differs from others with that own name.

const OPERATOR = /\boperator(?: ?(?:\(\)|\[\]|[-+*/%^&|~!=<>,]{1,3})| \w+)/;
const MODULE = /^\S+\+(?=0x)/;
const WORD = /[\p{L}\p{N}_$~#@]+/u;
const TOKENS = new RegExp(`${MODULE.source}|${OPERATOR.source}|${WORD.source}|::|->|, |[^]`, 'gu');
const MAX_DIFFERENCES = 3;
/** With less room than this, a word keeps only its start. */
const ROOM_FOR_TWO = 16;

/** @typedef {{text: string, start: number, depth: number}} Token */
/** @typedef {Pick<Fn, 'name' | 'addition' | 'lookalikes'>} Named */

/** @type {WeakMap<Named, ReturnType<typeof analyse>>} */
const analysed = new WeakMap();

/**
 * A bracket has the depth of what is around it.
 * @param {string} name
 * @returns {Token[]}
 */
function tokensOf(name) {
    let depth = 0,
        end = 0;
    return (name.match(TOKENS) || []).map(text => {
        if (depth && '>)}]'.includes(text)) depth--;
        const token = {text, start: end, depth};
        if ('<({['.includes(text)) depth++;
        end += text.length;
        return token;
    });
}

/**
 * The last word outside all brackets, or -1.
 * @param {Token[]} tokens
 * @param {Named} named
 */
function ownIndex(tokens, {name, addition}) {
    const end = name.length - addition.length;
    return tokens.map(t => !t.depth && t.start < end && WORD.test(t.text)).lastIndexOf(true);
}

/**
 * Gives each the list of the names that have its own name.
 * @param {Named[]} all
 */
export function findLookalikes(all) {
    /** @type {Map<string, string[]>} */
    const byOwnName = new Map();
    for (const named of all) {
        const tokens = tokensOf(named.name),
            own = (tokens[ownIndex(tokens, named)] || {text: named.name}).text;
        named.lookalikes = byOwnName.get(own) || [];
        named.lookalikes.push(named.name);
        byOwnName.set(own, named.lookalikes);
    }
}

/** @param {Named} named */
function analyse(named) {
    const {name, lookalikes} = named,
        tokens = tokensOf(name),
        own = ownIndex(tokens, named);
    const forks = new Set(
        lookalikes.map(other => {
            let at = 0;
            while (at < name.length && name[at] === other[at]) at++;
            return at;
        }),
    );
    const differences = [...forks]
        .sort((a, b) => b - a)
        .map(at => ({
            at,
            index: tokens.findIndex(t => t.start + t.text.length > at && WORD.test(t.text)),
        }))
        .filter(({index}) => index >= 0 && index !== own)
        .slice(0, MAX_DIFFERENCES);
    return {tokens, own, differences};
}

/** @param {string} text @param {number} room */
function cut(text, room) {
    if (text.length <= room) return text;
    const tail = room < ROOM_FOR_TWO ? 0 : Math.floor(room / 2);
    return `${text.slice(0, Math.max(room - 1 - tail, 0))}…${text.slice(text.length - tail)}`;
}

/** @param {string} text @param {number} room @param {number} at stays in sight */
function cutAround(text, room, at) {
    if (text.length <= room) return text;
    const start = Math.max(Math.min(at - Math.floor(room / 2), text.length - room + 1), 0);
    const rest = (start ? '…' : '') + text.slice(start);
    return rest.length > room ? `${rest.slice(0, room - 1)}…` : rest;
}

/** @param {Named} named @param {number} room in letters */
export function shorten(named, room) {
    if (named.name.length <= room) return named.name;
    const known = analysed.get(named) || analyse(named),
        {tokens, own, differences} = known;
    analysed.set(named, known);
    if (own < 0) return cut(named.name, room);
    const texts = tokens.map(token => token.text);
    if (differences.length && room >= ROOM_FOR_TWO) {
        const {index, at} = differences[0],
            forBoth = room - 3;
        const forWord = Math.max(forBoth - texts[own].length, Math.floor(forBoth / 2));
        texts[index] = cutAround(texts[index], forWord, at - tokens[index].start);
        texts[own] = cut(texts[own], forBoth - texts[index].length);
    }

    // Each run of tokens that are left out takes one letter.
    const isKept = tokens.map(() => false);
    let length = 1;
    /** @param {number} i */
    function keep(i) {
        if (isKept[i]) return true;
        const gaps = Number(isKept[i - 1] === false) + Number(isKept[i + 1] === false);
        const longer = length + texts[i].length + gaps - 1;
        if (longer > room) return false;
        length = longer;
        return (isKept[i] = true);
    }
    if (!keep(own)) return cut(texts[own], room);
    differences.every(({index}) => keep(index));
    const all = [...tokens.keys()],
        outer = all.filter(i => !tokens[i].depth);
    const scope = outer.filter(i => i < own).reverse();
    for (const order of [scope, outer.filter(i => i > own), all]) order.every(keep);
    return texts
        .map((text, i) => (isKept[i] ? text : '…'))
        .join('')
        .replace(/…+/g, '…');
}
