/** Interleaves streams as they produce. Each is asked for more only once its last was taken. */
export class Merge<T> {
  #ready: { source: AsyncIterator<T>; next: Promise<IteratorResult<T>> }[] = [];
  #open = 0;
  #arrival = Promise.withResolvers<void>();

  /** Adds a stream, before or while this one is read. */
  add(stream: AsyncIterable<T>): void {
    this.#open++;
    this.#ask(stream[Symbol.asyncIterator]());
  }

  /** Adds one value, which comes before all that streams added later will produce. */
  push(value: T): void {
    this.#open++;
    const done = Promise.resolve({ done: true, value: undefined } as const);
    this.#ready.push({ source: { next: () => done }, next: Promise.resolve({ value }) });
    this.#arrival.resolve();
  }

  #ask(source: AsyncIterator<T>): void {
    const next = source.next();
    const arrive = (): void => {
      this.#ready.push({ source, next });
      this.#arrival.resolve();
    };
    next.then(arrive, arrive);
  }

  /** Ends when all streams have. */
  async *[Symbol.asyncIterator](): AsyncGenerator<T> {
    while (this.#open > 0) {
      await this.#arrival.promise;
      this.#arrival = Promise.withResolvers();
      for (const { source, next } of this.#ready.splice(0)) {
        const { done, value } = await next;
        if (done) this.#open--;
        else {
          yield value;
          this.#ask(source);
        }
      }
    }
  }
}
