// Swagger UI on our schema, in the site's theme.

const routes = document.getElementById("routes");
const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");

function followTheme() {
  root.classList.toggle("dark-mode", root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
}

followTheme();
system.addEventListener("change", followTheme);
document.addEventListener("themechange", followTheme);

SwaggerUIBundle({
  domNode: routes,
  url: routes.dataset.schema,
  deepLinking: true,
  defaultModelsExpandDepth: -1,
  validatorUrl: null,
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = routes.dataset.csrf;
    return request;
  },
});
