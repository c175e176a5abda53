import {h} from '../dom.js';
import {code} from './controls.js';

/**
 * Where room is short, it loses its middle rather than what tells it from its namesakes.
 * @param {Fn} fn
 */
export function functionName({name, addition}) {
    if (!addition) return code(name);
    const parts = [name.slice(0, -addition.length), addition];
    return h(
        'bdi',
        {class: 'name namesake', title: name},
        parts.map(part => h('span', {}, part)),
    );
}
