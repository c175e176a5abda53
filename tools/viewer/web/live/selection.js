// How much of each sample the page counts, as in tools/intake/pages/page_selection.h.

import {sampleShares} from '../model/weights.js';

/**
 * @param {Scene} scene
 * @param {Kind} [only] leaves out the uploads that lack it
 */
export function selectionOf({dataset, filter}, only) {
    const {samples, groups, originSeconds} = dataset,
        shareOf = sampleShares(dataset, filter);
    /** @type {Record<string, {samples: string, shares: number[]}>} */
    const uploads = {};
    for (let i = 0; i < samples.count; ) {
        const {tags, hasWall, hasCpu} = groups[samples.group[i]],
            name = tags.get('profile') || '';
        const marks = [],
            shares = [];
        for (; i < samples.count && groups[samples.group[i]].tags.get('profile') === name; i++) {
            const wall = shareOf(i, 'wall'),
                cpu = shareOf(i, 'cpu');
            const mark = wall === 1 && cpu === 1 ? '1' : wall > 0 ? 'p' : '0';
            marks.push(mark);
            if (mark === 'p') shares.push(wall, cpu);
        }
        if ((!only || (only === 'wall' ? hasWall : hasCpu)) && marks.some(mark => mark !== '0'))
            uploads[name.replace('upload ', '')] = {samples: marks.join(''), shares};
    }
    const {range} = filter,
        epochNs = (/** @type {number} */ time) => Math.round(originSeconds * 1e9 + time);
    return JSON.stringify({
        ...(range && {from: epochNs(range.start), until: epochNs(range.end)}),
        uploads,
    });
}
