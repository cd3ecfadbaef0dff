import { expect, test } from 'vitest';
import { Absent } from './case.js';
import { Child } from './child.js';
import { Pool } from './pool.js';
import { runCases } from './run.js';

async function run(sidesByName, deadline = Number.POSITIVE_INFINITY, rig = {}) {
  const cases = Object.entries(sidesByName).map(([name, sides]) => ({ name, facts: () => ({}), sides }));
  const rows = {};
  const record = ({ name, sides }) => Object.assign(rows, { [name]: sides });
  const left = await runCases({ interrupt() {}, ...rig }, cases, { deadline, log() {}, record });
  return { rows, left: left.map(({ name }) => name) };
}

const side = (error, call = 2) => ({ check: async () => ({ error, tolerance: 0.1 }), time: async () => ({ call }) });
const rejects = (error) => () => Promise.reject(error);

test('a side that fails is recorded as that, and the others go on', async () => {
  const { rows } = await run({
    first: { wrong: side(0.5), nan: side(Number.NaN), broken: { ...side(0), check: rejects(new Error('no kernel')) } },
    second: { lost: { ...side(0), time: rejects(new Error('lost')) }, endless: side(0, Number.POSITIVE_INFINITY) },
    third: { missing: { ...side(0), check: rejects(new Absent('no Python')) }, right: side(0.01) },
  });
  expect(rows.first.wrong.failed).toContain('5.0e-1');
  expect(rows.first.nan.failed).toContain('NaN');
  expect(rows.first.broken).toEqual({ failed: 'no kernel' });
  expect(rows.second.lost.failed).toBe('lost');
  expect(rows.second.endless.failed).toBe('call is Infinity');
  expect(rows.third).toEqual({
    missing: { absent: 'no Python' },
    right: { figures: { call: 2 }, error: 0.01, tolerance: 0.1 },
  });
});

test('nothing is timed until every check has ended', async () => {
  const events = [];
  const noted = (event, result) => async () => {
    await new Promise(setImmediate);
    events.push(event);
    return result;
  };
  const wgops = { check: noted('check', { error: 0, tolerance: 0 }), time: noted('time', {}) };
  await run({ first: { wgops }, second: { wgops } });
  expect(events).toEqual(['check', 'check', 'time', 'time']);
});

test('our side runs on each back end that is asked for, unless it is for another', async () => {
  const rig = { pacer: {}, onDevice: async (backend) => ({ call: backend === 'cuda' ? 1 : 3 }) };
  const cases = {
    both: { wgops: { isOnDevice: true } },
    plain: { wgops: { isOnDevice: true, backend: 'webgpu' }, peer: side(0) },
    own: { cudaCached: { ...side(0), backend: 'cuda' } },
  };
  const { rows } = await run(cases, undefined, { ...rig, backends: ['webgpu', 'cuda'] });
  expect(rows.both).toEqual({ wgops: { figures: { call: 3 } }, cuda: { figures: { call: 1 } } });
  expect(Object.keys(rows.plain)).toEqual(['wgops', 'peer']);
  const alone = await run(cases, undefined, { ...rig, backends: ['cuda'] });
  expect(Object.values(alone.rows).map(Object.keys)).toEqual([['cuda'], ['peer'], ['cudaCached']]);
});

test('a row that has no time is not recorded', async () => {
  expect(await run({ late: { wgops: side(0) } }, 0)).toEqual({ rows: {}, left: ['late'] });
});

test("a group's tasks stay in one process, and groups spread over all", async () => {
  let made = 0;
  const pool = new Pool(2, () => ({ id: made++ }));
  const ids = await Promise.all([...'aabcab'].map((group) => pool.run(group, async ({ id }) => id)));
  expect([0, 1, 4].map((at) => ids[at])).toEqual([0, 0, 0]);
  expect([2, 5].map((at) => ids[at])).toEqual([1, 1]);
});

test('an interruption fails the task that runs and those that wait, and the pool goes on', async () => {
  const pool = new Pool(1, () => new Child([process.execPath, '-e', 'process.stdin.resume()']));
  const tasks = Promise.allSettled(['a', 'b'].map((group) => pool.run(group, (child) => child.call('hang'))));
  pool.interrupt();
  expect((await tasks).map(({ reason }) => reason.message)).toEqual([
    'hang reached a time limit',
    'the time limit came before its turn',
  ]);
  expect(await pool.run('a', async () => 1)).toBe(1);
});

test('a process that ends is started again, and one that cannot start is absent', async () => {
  const script = `process.stdin.on('data', (line) => line.includes('crash') ? process.exit(1) : console.log('{"result":7}'))`;
  const child = new Child([process.execPath, '-e', script]);
  await expect(child.call('crash')).rejects.toThrow('crash ended its process');
  expect(await child.call('answer').finally(() => child.stop())).toBe(7);
  await expect(new Child(['./no-such-program']).call('answer')).rejects.toBeInstanceOf(Absent);
});
