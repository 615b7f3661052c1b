// m15.7. With the correlation left out, it is m15.5 and m15.6 beside an idle model of M.
data {
  int N, N_missing, is_correlated;
  vector[N] K, B, M;
  array[N_missing] int missing;
}
parameters {
  real a, bB, bM, mean_B, mean_M;
  real<lower=0> sigma, sd_B, sd_M;
  real<lower=-1, upper=1> rho;
  vector[N_missing] imputed;
}
model {
  real r = is_correlated * rho;
  vector[N] filled = B;
  filled[missing] = imputed;
  [a, bB, bM, mean_B, mean_M] ~ normal(0, 0.5);
  [sigma, sd_B, sd_M] ~ exponential(1);
  target += log1m(rho^2);  // LKJ(2)
  M ~ normal(mean_M, sd_M);
  filled ~ normal(mean_B + r * sd_B / sd_M * (M - mean_M), sd_B * sqrt(1 - r^2));
  K ~ normal(a + bB * filled + bM * M, sigma);
}
