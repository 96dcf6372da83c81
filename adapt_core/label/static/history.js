// What can be undone in this tab. It outlives a reload.

export class History {
  constructor(name) {
    this.key = `${location.pathname} ${name}`;
    this.entries = JSON.parse(sessionStorage.getItem(this.key) ?? "[]");
    this.turn = Promise.resolve();
  }

  // `action` gives the entry that undoes it, or nothing if it failed.
  record(action) {
    return this.#inTurn(async () => {
      const entry = await action();
      if (entry) this.entries.push(entry);
    });
  }

  // `revert` is given the last entry, if there is one.
  undo(revert) {
    return this.#inTurn(() => this.entries.length && revert(this.entries.pop()));
  }

  // An undo right after a click must wait for that click.
  #inTurn(step) {
    this.turn = this.turn.then(step).then(() => sessionStorage.setItem(this.key, JSON.stringify(this.entries)));
    return this.turn;
  }
}
