// NCCL on the mocks, with a rank that sends to itself. `npm run test:cuda` has the checks with several processes.
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { add, createContext } from '@wgops/core';
import { valuesOf } from '@wgops/testing';
import { temporaryFolder, wgopsError } from '@wgops/testing/vitest';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { openCuda } from '../src/index.js';
import { buildMock } from './mock/index.js';

const folder = temporaryFolder();
const mock = buildMock(folder);
Object.assign(process.env, mock.env);
afterEach(() => vi.unstubAllEnvs());

async function open(options) {
  const cuda = await openCuda(options);
  const ctx = await createContext({ backend: cuda });
  onTestFinished(() => ctx.dispose());
  const connect = (onFailure = vi.fn()) =>
    cuda.nccl().connect({ id: cuda.nccl().uniqueId(), rank: 0, size: 1, onFailure });
  return { cuda, ctx, connect };
}

const whole = (tensor) => [{ tensor, lengths: [tensor.byteLength] }];

test('a transfer follows the kernels before it, and precedes those after it, with no wait on the host', async () => {
  const { ctx, connect } = await open();
  const [objects, link] = [mock.get('objects'), connect()];
  const one = ctx.tensor([1, 2], [2]);
  const waits = mock.get('waits');
  const [sent, received] = [add(one, one), ctx.zeros([2])];
  let beside = one;
  link.exchange(whole(sent), whole(received), () => {
    beside = add(one, one);
  });
  // The next tensor takes this one's block.
  sent.dispose();
  const sum = add(ctx.tensor([10, 20], [2]), received);
  expect(mock.get('waits')).toBe(waits);
  expect([await valuesOf(sum), await valuesOf(beside)]).toEqual([
    [12, 24],
    [2, 4],
  ]);
  await link.idle();
  const before = mock.get('objects');
  link.close();
  expect([before > objects, mock.get('objects') < before, mock.get('ncclCommDestroy')]).toEqual([true, true, 1]);
});

test('work that throws beside a transfer leaves later work waiting for it', async () => {
  const { ctx, connect } = await open();
  const [link, received] = [connect(), ctx.zeros([1])];
  const exchange = () => link.exchange(whole(ctx.tensor([7], [1])), whole(received), () => JSON.parse('{'));
  expect(exchange).toThrow(SyntaxError);
  expect(await valuesOf(received)).toEqual([7]);
  await link.idle();
});

test('a transfer that fails later is reported and aborted, and nothing waits for it', async () => {
  const { ctx, connect } = await open();
  const [onFailure, received] = [vi.fn(), ctx.zeros([1])];
  mock.setForTest('isBusy', 1);
  const link = connect(onFailure);
  link.exchange([], whole(received));
  const reading = received.read();
  mock.setForTest('ncclAsyncStatus', 6);
  const error = wgopsError('COMMUNICATION', /a transfer failed: an error of the mock: its details/);
  await expect(reading).rejects.toEqual(error);
  await link.idle();
  expect([onFailure.mock.calls, mock.get('ncclCommAbort')]).toEqual([[[error]], 1]);
  expect(() => add(received, received)).toThrow(error);
});

test('messages that do not fit their tensors, or are on another GPU, are refused', async () => {
  const { ctx, connect } = await open();
  const [link, tensor] = [connect(), ctx.zeros([2])];
  expect(() => link.exchange([{ tensor, lengths: [9] }], [])).toThrow(
    wgopsError('INVALID_ARGUMENT', /from 0 to 8, got 9/),
  );
  expect(() => link.exchange([{ tensor, lengths: [4, 4] }], [])).toThrow(
    wgopsError('INVALID_ARGUMENT', /number of lengths/),
  );
  const other = (await open({ device: 1 })).ctx.zeros([2]);
  expect(() => link.exchange(whole(other), [])).toThrow(wgopsError('CONTEXT_MISMATCH', /must be on GPU 0/));
});

test("NCCL's own errors are quoted, and leak nothing", async () => {
  const { connect } = await open();
  const objects = mock.get('objects');
  mock.setForTest('ncclInitStatus', 2);
  expect(connect).toThrow(wgopsError('COMMUNICATION', /ncclCommInitRank gave an error of the mock: its details/));
  expect(mock.get('objects')).toBe(objects);
});

test('a missing or old NCCL says how to install it, or to do without', async () => {
  const remedy = "pip install nvidia-nccl-cu13.*transport: 'host'";
  const without = join(folder, 'without');
  mkdirSync(without);
  for (const name of ['libnvrtc.so.13', 'libcublasLt.so.13']) symlinkSync(mock.path, join(without, name));
  const { cuda } = await open({ libraryPath: without });
  expect(() => cuda.nccl()).toThrow(
    wgopsError('BACKEND_UNAVAILABLE', new RegExp(`no NCCL 2.18.0 or later, in ${without}.*${remedy}`)),
  );

  // PyTorch's wheel is found, and named.
  mkdirSync(join(without, 'nvidia/nccl/lib'), { recursive: true });
  symlinkSync(mock.path, join(without, 'nvidia/nccl/lib/libnccl.so.2'));
  expect(cuda.nccl().version).toBe('2.28.9');
  mock.setForTest('ncclVersion', 2708);
  expect(() => cuda.nccl()).toThrow(wgopsError('BACKEND_UNAVAILABLE', new RegExp(`it is version 2.7.8.*${remedy}`)));
});

test.each([
  [{ OMPI_COMM_WORLD_LOCAL_RANK: '1' }, 1],
  [{ MPI_LOCALRANKID: '1', SLURM_LOCALID: '0' }, 1],
  [{ SLURM_LOCALID: '3' }, 1],
  [{ SLURM_LOCALID: '2' }, 0],
  [{ MPI_LOCALRANKID: '-1' }, 0],
])('with %j a process takes GPU %i of two, unless it names one', async (variables, device) => {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  expect([(await open()).cuda.gpu.device, (await open({ device: 0 })).cuda.gpu.device]).toEqual([device, 0]);
});
