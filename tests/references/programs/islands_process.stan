// A Poisson regression with an exponential Gaussian process.
data {
  array[10] int tools;
  vector[10] population;
  matrix[10, 10] distance;
}
transformed data {
  vector[10] x = log(population);
}
parameters {
  real centred, b;
  real<lower=0> sdgp, lscale;
  vector[10] z;
}
transformed parameters {
  real a = centred - b * mean(x);
}
model {
  centred ~ normal(3, 1);
  b ~ normal(0, 0.5);
  sdgp ~ exponential(2);
  lscale ~ lognormal(0, 1);
  z ~ std_normal();
  tools ~ poisson_log(a + b * x + sdgp * cholesky_decompose(exp(-distance / lscale)) * z);
}
