// The steps before and after the network. One thread makes one pixel.
typedef unsigned char byte;

// Resize an RGB image by area: each pixel is the mean of the part of the source that it covers.
extern "C" __global__ void shrink(const byte* source, int source_width, int source_height,
                                  byte* target, int width, int height) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    // In units that make both grids whole numbers.
    const int left = x * source_width, right = left + source_width;
    const int top = y * source_height, bottom = top + source_height;
    float sums[3] = {0, 0, 0};
    for (int row = top / height; row * height < bottom; ++row) {
        const float rise = min(bottom, (row + 1) * height) - max(top, row * height);
        for (int column = left / width; column * width < right; ++column) {
            const float area = rise * (min(right, (column + 1) * width) - max(left, column * width));
            const byte* pixel = source + 3 * ((long long)row * source_width + column);
            for (int channel = 0; channel < 3; ++channel) sums[channel] += area * pixel[channel];
        }
    }
    for (int channel = 0; channel < 3; ++channel)
        target[3 * (y * width + x) + channel] = rintf(sums[channel] / ((float)source_width * source_height));
}

// Upsample (classes, height / stride, width / stride) logits bilinearly, keeping only the best class and its
// probability. `labels` is the mask, then the confidence. The mask is 255 where a logit is not finite.
extern "C" __global__ void label(const float* logits, int classes, int stride, int wrap,
                                 byte* labels, int width, int height) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const int columns = width / stride, rows = height / stride;
    const float u = (x + 0.5f) / stride - 0.5f, v = (y + 0.5f) / stride - 0.5f;
    const int column = floorf(u), row = floorf(v);
    const float across = u - column, down = v - row;
    const int left = wrap ? (column + columns) % columns : max(column, 0);
    const int right = wrap ? (column + 1) % columns : min(column + 1, columns - 1);
    const int top = max(row, 0) * columns, bottom = min(row + 1, rows - 1) * columns;
    float best = -3e38f, total = 0;
    int winner = 0;
    bool finite = true;
    for (int index = 0; index < classes; ++index, logits += rows * columns) {
        const float logit = (1 - down) * ((1 - across) * logits[top + left] + across * logits[top + right])
                            + down * ((1 - across) * logits[bottom + left] + across * logits[bottom + right]);
        finite = finite && isfinite(logit);
        if (logit > best) {
            total = total * expf(best - logit) + 1;
            best = logit;
            winner = index;
        } else {
            total += expf(logit - best);
        }
    }
    labels[y * width + x] = finite ? winner : 255;
    labels[(height + y) * width + x] = finite ? rintf(255 / total) : 0;
}
