// The reader's place in the lists. It is a row, not a distance, since new uploads push rows down.

/** @param {Element} lists */
const rowsIn = lists => /** @type {HTMLElement[]} */ ([...lists.querySelectorAll('[data-row]')]);

/**
 * The row that has the focus if that is in sight, or else the first one that is.
 * @param {Element} lists
 * @returns {ListPlace | null}
 */
export function placeIn(lists) {
    const visible = rowsIn(lists).filter(row => {
        const {top, bottom} = row.getBoundingClientRect();
        return bottom > 0 && top < window.innerHeight;
    });
    const focused = visible.find(row => row.contains(document.activeElement)),
        row = focused || visible[0];
    if (!row) return null;
    return {
        row: row.dataset.row || '',
        newestUpload: Number(row.dataset.newest),
        top: row.getBoundingClientRect().top,
        scroll: window.scrollY,
        hasFocus: Boolean(focused),
    };
}

/**
 * A reader at the very top stays there, to see what arrives.
 * @param {Element} lists
 * @param {ListPlace} place
 */
export function returnTo(lists, place) {
    const row = rowsIn(lists).find(({dataset}) => dataset.row === place.row);
    if (row && place.scroll) window.scrollBy(0, row.getBoundingClientRect().top - place.top);
    else window.scrollTo(window.scrollX, place.scroll);
    const link = row && place.hasFocus && row.querySelector('a');
    if (link && document.activeElement === document.body) link.focus({preventScroll: true});
}

/**
 * Whether newer rows have pushed the place past the end of its list, which can show more.
 * @param {Element} lists
 * @param {ListPlace} place
 */
export function isPastEnd(lists, place) {
    const [list] = place.row.split(' ');
    const rows = rowsIn(lists).filter(({dataset}) => (dataset.row || '').startsWith(list));
    return (
        place.scroll > 0 &&
        lists.querySelector(`[data-key='more-${list}']`) !== null &&
        rows.every(
            ({dataset}) => dataset.row !== place.row && Number(dataset.newest) > place.newestUpload,
        )
    );
}
