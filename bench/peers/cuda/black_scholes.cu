// The twin of black_scholes.rs.
static __device__ float normal_below(float d) {
    float k = 1 / (1 + 0.2316419f * fabsf(d));
    float polynomial = k * (0.31938154f + k * (-0.35656378f + k * (1.7814779f + k * (-1.821256f + k * 1.3302745f))));
    float tail = 0.3989423f * expf(-0.5f * d * d) * polynomial;
    return d > 0 ? 1 - tail : tail;
}
extern "C" __global__ void black_scholes(int n, float rate, float volatility, const float *__restrict__ spots, const float *__restrict__ strikes,
                                         const float *__restrict__ years, float *__restrict__ calls, float *__restrict__ puts) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float spot = spots[i], strike = strikes[i], time = years[i], spread = volatility * sqrtf(time);
    float d1 = (logf(spot / strike) + (rate + 0.5f * volatility * volatility) * time) / spread;
    float n1 = normal_below(d1), n2 = normal_below(d1 - spread), discounted = strike * expf(-rate * time);
    calls[i] = spot * n1 - discounted * n2;
    puts[i] = discounted * (1 - n2) - spot * (1 - n1);
}
