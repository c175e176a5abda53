// The fields above the lists. They apply as they are typed in, so leaving one redraws nothing.

import {fill, h} from '../dom.js';
import {memo} from '../memo.js';
import {button, dropdown} from '../parts/controls.js';
import * as state from '../state.js';
import {ask, urlOf} from './api.js';

const LISTED = ['service', 'env', 'version', 'cohort', 'view'];
const FILTERS = [...LISTED, 'findings', 'tag', 'session', 'from', 'until'];
const FINDINGS = [
    ['', 'all'],
    ['any', 'errors or warnings'],
    ['errors', 'errors'],
];

export const currentFilter = () =>
    Object.fromEntries(FILTERS.filter(state.get).map(name => [name, state.get(name)]));

/** @param {string} word */
const capital = word => word[0].toUpperCase() + word.slice(1);

/**
 * @param {string} name
 * @param {object} attributes
 * @param {(input: HTMLInputElement) => string} read what the state gets
 * @param {(value: string) => string} [write] what the field shows of the state
 */
function typedField(name, attributes, read, write = value => value) {
    let isTyping = false;
    const input = h('input', {
        ...attributes,
        'data-key': name,
        onblur: () => (isTyping = false),
        oninput() {
            if (read(input) === state.get(name)) return;
            // One step for Back to undo, however many keys it took.
            state.set({[name]: read(input)}, isTyping);
            isTyping = true;
        },
    });
    return {
        element: h('label', {class: 'field'}, h('span', {}, capital(name)), input),
        update() {
            if (read(input) === state.get(name)) return;
            input.value = write(state.get(name));
            isTyping = false;
        },
    };
}

/**
 * The state has UTC, and the field the reader's own time.
 * @param {string} name
 */
function timeField(name) {
    return typedField(
        name,
        {type: 'datetime-local', min: '1970-01-02T00:00', max: '2200-01-01T00:00'},
        ({value, validity}) => (value && validity.valid ? new Date(value).toISOString() : ''),
        value =>
            isNaN(Date.parse(value))
                ? ''
                : new Date(value).toLocaleString('sv-SE').slice(0, 16).replace(' ', 'T'),
    );
}

function tagField() {
    const known = h('datalist', {id: 'known-tags'});
    // The lists report an intake that does not answer.
    const suggest = () =>
        ask(urlOf('tags', {}), answer => answer.json()).then(
            (/** @type {{tags: string[]}} */ {tags}) =>
                known.replaceChildren(...tags.map(value => h('option', {value}))),
            () => {},
        );
    const field = typedField(
        'tag',
        {placeholder: 'key:value, …', list: known.id, onfocus: suggest},
        ({value}) =>
            value
                .split(',')
                .map(tag => tag.trim())
                .filter(tag => tag)
                .join(),
    );
    field.element.append(known);
    return field;
}

export function filterFields() {
    const lists = h('div', {class: 'listed'}),
        lastLists = memo();
    const typed = [
        tagField(),
        typedField('session', {placeholder: 'its id'}, ({value}) => value.trim()),
        timeField('from'),
        timeField('until'),
    ];
    const [tag, session, from, until] = typed;
    const clear = button('clear', 'Clear', () =>
        state.set(Object.fromEntries(FILTERS.map(name => [name, '']))),
    );
    /** @param {string} name @param {string[][]} choices */
    const chooser = (name, choices) =>
        dropdown(capital(name), state.get(name), choices, value => state.set({[name]: value}));
    return {
        element: h(
            'div',
            {class: 'filters spread'},
            lists,
            tag.element,
            session.element,
            h('div', {class: 'times'}, from.element, until.element),
            clear,
        ),
        /** @param {Record<string, string[]>} values */
        update(values) {
            typed.forEach(field => field.update());
            clear.hidden = !FILTERS.some(state.get);
            // Redrawing a field would close its list.
            lastLists([JSON.stringify(values), state.fingerprint(...LISTED, 'findings')], () =>
                fill(
                    lists,
                    LISTED.map(name =>
                        chooser(name, [
                            ['', 'all'],
                            ...(values[name] || []).map(value => [value, value]),
                        ]),
                    ),
                    chooser('findings', FINDINGS),
                ),
            );
        },
    };
}
