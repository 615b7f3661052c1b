// m16.5, with Stan's adaptive solver. Each pair is the lynx, then the hares.
functions {
  vector change(real t, vector n, vector theta) {
    return [(theta[4] * n[2] - theta[3]) * n[1], (theta[1] - theta[2] * n[1]) * n[2]]';
  }
}
data {
  array[21] vector[2] pelts;
}
parameters {
  vector<lower=0>[4] theta;  // The hares' births and deaths, and the lynx's deaths and births.
  vector<lower=0>[2] start, sigma;
  vector<lower=0, upper=1>[2] trapped;
}
model {
  array[20] vector[2] later = ode_rk45_tol(change, start, 0, linspaced_array(20, 1, 20), 1e-6, 1e-4, 2000, theta);
  theta ~ normal([1, 0.05, 1, 0.05], [0.5, 0.05, 0.5, 0.05]);
  start ~ lognormal(log(10), 1);
  sigma ~ exponential(1);
  trapped ~ beta(40, 200);
  for (t in 1:21) pelts[t] ~ lognormal(log(trapped .* (t == 1 ? start : later[t - 1])), sigma);
}
