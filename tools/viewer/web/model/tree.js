// The call tree that all the profiles share.

import {findLookalikes} from './names.js';

/** @param {string} name @returns {Fn} */
function placeholder(name) {
    return {name, module: '', file: '', isOwn: false, isCall: false, addition: '', lookalikes: []};
}

/**
 * Adds stacks, then `finish` puts them in order.
 * @param {PageData['functions']} entries
 */
export function treeBuilder(entries) {
    const functions = [placeholder('all')];
    /** @type {Map<string, number>} */
    const byName = new Map();
    const parents = [0],
        fns = [0];
    /** @type {(Map<number, number> | undefined)[]} For each function, its nodes by their parent. */
    const nodesOf = [];

    /** @param {Fn} fn */
    function addFunction(fn) {
        if (!byName.has(fn.name)) byName.set(fn.name, functions.push(fn) - 1);
        return /** @type {number} */ (byName.get(fn.name));
    }

    /** @type {number[]} The function of each entry that a profile has used. */
    const ids = [];

    /** @param {number} index @returns {number} */
    function addEntry(index) {
        const entry = entries[index];
        if (typeof entry === 'number') return addEntry(entry);
        if (!ids[index]) {
            const [name, module, file, isOwn, addition, isCall] = entry;
            ids[index] = addFunction({name, module, file, isOwn, isCall, addition, lookalikes: []});
        }
        return ids[index];
    }

    /** @param {number} parent @param {number} fn */
    function addNode(parent, fn) {
        const nodes = nodesOf[fn] || (nodesOf[fn] = new Map());
        let node = nodes.get(parent);
        if (node === undefined) {
            node = parents.push(parent) - 1;
            fns.push(fn);
            nodes.set(parent, node);
        }
        return node;
    }

    /**
     * Returns the node of each of its stacks.
     * @param {PageProfile} profile
     */
    function addProfile({locations, stacks}) {
        const frames = locations.map(location => location.map(addEntry));
        const nodes = new Int32Array(stacks.length / 2);
        for (let stack = 1; stack < nodes.length; stack++) {
            let node = nodes[stacks[2 * stack]];
            for (const fn of frames[stacks[2 * stack + 1]]) node = addNode(node, fn);
            nodes[stack] = node;
        }
        nodes[0] = addNode(0, addFunction(placeholder('[no stack]')));
        return nodes;
    }

    /** `places` has the final number of each node that `addProfile` returned. */
    function finish() {
        const size = parents.length;
        const sizes = new Int32Array(size).fill(1),
            offsets = new Int32Array(size);
        for (let node = size - 1; node > 0; node--) sizes[parents[node]] += sizes[node];
        const taken = new Int32Array(size).fill(1);
        for (const name of [...byName.keys()].sort()) {
            for (const [parent, node] of nodesOf[Number(byName.get(name))] || []) {
                offsets[node] = taken[parent];
                taken[parent] += sizes[node];
            }
        }
        const [places, parent, fn, end] = [0, 0, 0, 0].map(() => new Int32Array(size));
        for (let node = 0; node < size; node++) {
            const place = (places[node] = places[parents[node]] + offsets[node]);
            parent[place] = places[parents[node]];
            fn[place] = fns[node];
            end[place] = place + sizes[node];
        }
        findLookalikes(functions);
        return {functions, places, tree: {size, parent, fn, end}};
    }

    return {addProfile, finish};
}

/** @param {CallTree} tree @param {number} node */
function childrenOf(tree, node) {
    const children = [];
    for (let child = node + 1; child < tree.end[node]; child = tree.end[child])
        children.push(child);
    return children;
}

/**
 * The nodes from below the root down to this one.
 * @param {CallTree} tree
 * @param {number} node
 */
export function pathTo(tree, node) {
    const path = [];
    for (let at = node; at; at = tree.parent[at]) path.push(at);
    return path.reverse();
}

/** @param {Dataset} dataset @param {number} node */
export const functionOf = (dataset, node) => dataset.functions[dataset.tree.fn[node]];

/** @param {Dataset} dataset @param {number} node */
export function namesTo(dataset, node) {
    return pathTo(dataset.tree, node).map(step => functionOf(dataset, step).name);
}

/**
 * Follows the names for as long as they exist.
 * @param {Dataset} dataset
 * @param {string[]} names
 */
export function nodeAt(dataset, names) {
    let node = 0;
    for (const name of names) {
        const child = childrenOf(dataset.tree, node).find(
            c => functionOf(dataset, c).name === name,
        );
        if (!child) break;
        node = child;
    }
    return node;
}
