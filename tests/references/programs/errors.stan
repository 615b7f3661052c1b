// m15.2
data {
  vector[50] D, D_sd, M, M_sd, A;
}
parameters {
  real a, bA, bM;
  real<lower=0> sigma;
  vector[50] M_true;
}
model {
  a ~ normal(0, 0.2);
  [bA, bM] ~ normal(0, 0.5);
  sigma ~ exponential(1);
  M_true ~ std_normal();
  M ~ normal(M_true, M_sd);
  D ~ normal(a + bA * A + bM * M_true, sqrt(sigma^2 + square(D_sd)));
}
