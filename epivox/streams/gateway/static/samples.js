// Runs on the audio thread: turns the louder channel into blocks of 16-bit samples.

class Samples extends AudioWorkletProcessor {
  block = new Int16Array(2048);
  filled = 0;
  started = false;
  energy = [0, 0];

  process([channels]) {
    if (!channels.length) return !this.started; // a node ends with its recording
    this.started = true;
    channels.slice(0, 2).forEach((samples, index) => {
      for (const sample of samples) this.energy[index] += sample * sample;
    });
    const right = this.energy[1] > 2 * this.energy[0];
    for (const sample of channels[Number(right)] ?? channels[0]) {
      this.block[this.filled++] = Math.max(-32768, Math.min(32767, Math.round(sample * 32768)));
      if (this.filled === this.block.length) {
        this.port.postMessage(this.block.slice());
        this.filled = 0;
      }
    }
    return true;
  }
}

registerProcessor("samples", Samples);
