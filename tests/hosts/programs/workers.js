// Input for node: worker threads, native buffers, the thread pool and a child process.
const { Worker, isMainThread, parentPort, workerData } = require('worker_threads');
const { execFileSync } = require('child_process');
const crypto = require('crypto');
const zlib = require('zlib');

if (isMainThread) {
  const results = [0, 1, 2, 3].map(
    (seed) => new Promise((resolve) => new Worker(__filename, { workerData: seed }).on('message', resolve)));
  Promise.all(results).then((digests) => console.log(digests, execFileSync('echo', ['child']).toString()));
} else {
  const rows = Array.from({ length: 100000 }, (_, i) => ({ id: i, name: `row-${(i * 31 + workerData) % 977}` }));
  zlib.gzip(JSON.stringify(rows), (error, packed) =>
    parentPort.postMessage(crypto.createHash('sha256').update(zlib.gunzipSync(packed)).digest('hex')));
}
