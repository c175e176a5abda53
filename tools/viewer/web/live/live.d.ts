/** A row of the intake's lists, and where in the window it stood. */
interface ListPlace {
    /** The list's id, a space, and what names the row in it. */
    row: string;
    /** The id by which the list is ordered. */
    newestUpload: number;
    top: number;
    scroll: number;
    hasFocus: boolean;
}

/** How the lists were left: their part of the state, and the place in them. */
interface LeftLists {
    chosen: Record<string, string>;
    place: ListPlace | null;
}
