import type { Child } from './child.js';

interface Task {
  readonly group: string;
  run(child: Child): Promise<void>;
  refuse(error: Error): void;
}

/**
 * Spreads tasks over processes, in the order that they came. All the tasks of a group go to one process, which keeps the
 * kernels that it compiled for them: loading one from PyTorch's cache would take longer than to time it.
 */
export class Pool {
  private readonly waiting: Task[] = [];
  private readonly homes = new Map<string, Child>();
  private readonly children: Child[];
  private readonly idle: Set<Child>;

  constructor(size: number, make: () => Child) {
    this.children = Array.from({ length: size }, make);
    this.idle = new Set(this.children);
  }

  run<T>(group: string, use: (child: Child) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ group, run: async (child) => use(child).then(resolve, reject), refuse: reject });
      this.deal();
    });
  }

  /** Fails the tasks that wait, and those that run. */
  interrupt(): void {
    for (const task of this.waiting.splice(0)) task.refuse(new Error('the time limit came before its turn'));
    for (const child of this.children) if (!this.idle.has(child)) child.stop();
  }

  stop(): void {
    for (const child of this.children) child.stop();
  }

  private deal(): void {
    for (const child of this.idle) {
      // A process takes no new group while its own have tasks, since no other can do those.
      const task =
        this.waiting.find(({ group }) => this.homes.get(group) === child) ??
        this.waiting.find(({ group }) => !this.homes.has(group));
      if (!task) continue;
      this.waiting.splice(this.waiting.indexOf(task), 1);
      this.homes.set(task.group, child);
      this.idle.delete(child);
      void task.run(child).then(() => {
        this.idle.add(child);
        this.deal();
      });
    }
  }
}
