// m16.1. The data tell only log(pi k p^2), so that is sampled in place of k.
data {
  vector[544] w, h;
}
transformed data {
  vector[544] log_ratio = log(w ./ h^3);
}
parameters {
  real log_product;
  real<lower=0> sigma;
  real<lower=0, upper=1> p;
}
transformed parameters {
  real k = exp(log_product) / (pi() * p^2);
}
model {
  target += exponential_lpdf(k | 0.5) + log(k);  // With the Jacobian.
  p ~ beta(2, 18);
  sigma ~ exponential(1);
  log_ratio ~ normal(log_product, sigma);
}
